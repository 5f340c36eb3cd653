#pragma once

#include <cstdint>

#include "compute/random.hpp"

namespace gannet {

// Where the random numbers of many items are found, each of which may make several attempts. SIMD
// lanes, GPU threads and uniform_at() all read the same numbers there.
struct DrawAddress {
  std::uint32_t seed = 0;
  std::uint32_t chain = 0;  // under 2^31
  std::uint32_t iteration = 0;
  std::uint32_t place = 0;
  std::uint32_t draw = 0;  // under 2^16
};

// Keeps these keys apart from those of a RandomStream.
constexpr std::uint32_t kAddressedKey = 0x80000000;

// The first uniform of an item's first attempt, in the open interval (0, 1).
inline double uniform_at(const DrawAddress& at, Index item) {
  const PhiloxCounter words =
      philox({static_cast<std::uint32_t>(item), at.draw << 16U, at.place, at.iteration},
             {at.seed, at.chain | kAddressedKey});
  return uniform_of(words[0], words[1]);
}

}  // namespace gannet
