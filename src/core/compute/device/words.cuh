#pragma once
// The vocabulary of simd/words.hpp for one GPU thread.

#include <cstdint>
#include <cstring>

#include "compute/device/scalar.cuh"
#include "compute/draw_address.hpp"

namespace gannet::device {

using ::floor;

GANNET_FORMULA double nearest(double x) { return ::rint(x); }

GANNET_FORMULA std::uint32_t in_each_lane(std::uint32_t word) { return word; }

}  // namespace gannet::device

#include "compute/addressed_bits.hpp"

namespace gannet::device {

GANNET_FORMULA double from_bits(std::uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

GANNET_FORMULA Two<double> uniforms(const DrawAddress& at, std::uint32_t item,
                                    std::uint32_t attempt) {
  Philox<std::uint32_t> words = counter_at(at, item, attempt);
  GANNET_UNROLLED for (std::uint32_t round = 0; round < kPhiloxRounds; ++round) {
    words.mix(at.seed, at.chain | kAddressedKey, round);
  }
  return {from_bits(mantissa_bits<std::uint64_t>(words.a, words.b)) - kJustUnderOne,
          from_bits(mantissa_bits<std::uint64_t>(words.c, words.d)) - kJustUnderOne};
}

GANNET_FORMULA Two<double> split_exponent(double x) {
  std::uint64_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  const std::int64_t exponent = static_cast<std::int64_t>(bits - 0x3fe6a09e667f3bcd) >> 52U;
  return {from_bits(bits - (static_cast<std::uint64_t>(exponent) << 52U)),
          static_cast<double>(static_cast<int>(exponent))};
}

}  // namespace gannet::device
