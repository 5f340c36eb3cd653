#pragma once

#include <cstddef>
#include <new>
#include <vector>

#include "compute/view.hpp"

namespace gannet {

constexpr std::size_t kCacheLine = 64;

// Gives each array whole cache lines: vector loads then never straddle two, and no two threads'
// arrays share one.
template <typename T>
struct CacheLineAllocator {
  using value_type = T;

  CacheLineAllocator() = default;
  template <typename U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    const std::size_t bytes = (count * sizeof(T) + kCacheLine - 1) / kCacheLine * kCacheLine;
    return static_cast<T*>(::operator new (bytes, std::align_val_t{kCacheLine}));
  }
  void deallocate(T* data, std::size_t /*count*/) {
    ::operator delete (data, std::align_val_t{kCacheLine});
  }
  bool operator==(const CacheLineAllocator& /*other*/) const { return true; }
  bool operator!=(const CacheLineAllocator& /*other*/) const { return false; }
};

template <typename T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

}  // namespace gannet
