#pragma once
// The random bits of an addressed draw, for the lanes of one register or for one GPU thread.
// Include after in_each_lane().

#include "compute/philox.hpp"

namespace gannet::GANNET_TARGET {

template <typename T>
struct Two {
  T first, second;
};

template <typename Words>
GANNET_FORMULA Philox<Words> counter_at(const DrawAddress& at, Words item, std::uint32_t attempt) {
  return {item, in_each_lane(at.draw << 16U | attempt), in_each_lane(at.place),
          in_each_lane(at.iteration)};
}

// The bits of a double on [1, 2), from the low halves of two words of 64 bits.
template <typename Bits>
GANNET_FORMULA Bits mantissa_bits(Bits high, Bits low) {
  return (high << 32U | (low & 0xffffffffU)) >> 12U | std::uint64_t{0x3ff0000000000000};
}

// Taking this from a double on [1, 2) leaves one inside (0, 1), exactly.
constexpr double kJustUnderOne = 1 - 0x1p-53;

}  // namespace gannet::GANNET_TARGET
