#pragma once

#include <cassert>
#include <cstdint>
#include <vector>

#ifdef __CUDACC__
#define GANNET_HOST_DEVICE __host__ __device__
#else
#define GANNET_HOST_DEVICE
#endif

namespace gannet {

using Index = std::int64_t;

// The half-open run [begin, end) of another array.
struct Range {
  Index begin = 0;
  Index end = 0;
  GANNET_HOST_DEVICE Index size() const { return end - begin; }
};

template <typename T, typename Allocator>
Index size_of(const std::vector<T, Allocator>& values) {
  return static_cast<Index>(values.size());
}

GANNET_HOST_DEVICE constexpr Index divide_up(Index count, Index step) {
  return (count + step - 1) / step;
}

// A borrowed array in host memory. nvcc refuses to read one in device code.
template <typename T>
class HostView {
 public:
  HostView() = default;
  HostView(T* data, Index size) : data_(data), size_(size) {}

  T& operator[](Index i) const {
    assert(i >= 0 && i < size_);
    return data_[i];
  }
  Index size() const { return size_; }

  // The view of the same length that lies `count` lengths further into the same buffer.
  HostView shifted(Index count) const { return {data_ + count * size_, size_}; }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

template <typename T, typename Allocator>
HostView<T> view_of(std::vector<T, Allocator>& values) {
  return {values.data(), size_of(values)};
}

template <typename T, typename Allocator>
HostView<const T> view_of(const std::vector<T, Allocator>& values) {
  return {values.data(), size_of(values)};
}

}  // namespace gannet
