#pragma once
// Whole numbers and random bits in packs. device/words.cuh has the same for a GPU thread. Include
// compute/draw_address.hpp before simd/begin.hpp, and this after it.

#define GANNET_UNROLLED _Pragma("GCC unroll 10")

namespace gannet::GANNET_TARGET {

// A word in the low half of each lane. The high halves are ignored.
struct LaneWords {
  NativeBits bits;
};

GANNET_FORMULA LaneWords in_each_lane(std::uint32_t word) {
  using Halves = std::uint32_t __attribute__((vector_size(GANNET_VECTOR_BYTES)));
  return {reinterpret_cast<NativeBits>(Halves{} + word)};
}

// The low half of each lane times `factor`. GCC would multiply all 64 bits, in three steps.
GANNET_FORMULA NativeBits multiply_words(NativeBits x, std::uint32_t factor) {
  const NativeBits y = NativeBits{} + factor;
#if defined(GANNET_AVX512)
  return reinterpret_cast<NativeBits>(
      _mm512_maskz_mul_epu32(0xff, reinterpret_cast<__m512i>(x), reinterpret_cast<__m512i>(y)));
#elif defined(GANNET_AVX2)
  return reinterpret_cast<NativeBits>(
      _mm256_mul_epu32(reinterpret_cast<__m256i>(x), reinterpret_cast<__m256i>(y)));
#elif defined(__x86_64__)
  return reinterpret_cast<NativeBits>(
      _mm_mul_epu32(reinterpret_cast<__m128i>(x), reinterpret_cast<__m128i>(y)));
#else
  return (x & 0xffffffffU) * y;
#endif
}

GANNET_FORMULA LaneWords low_product(LaneWords a, std::uint32_t b) {
  return {multiply_words(a.bits, b)};
}
GANNET_FORMULA LaneWords high_product(LaneWords a, std::uint32_t b) {
  return {multiply_words(a.bits, b) >> 32U};
}
GANNET_FORMULA LaneWords mixed(LaneWords a, LaneWords b, std::uint32_t key) {
  return {a.bits ^ (b.bits ^ in_each_lane(key).bits)};
}

// native_nearest() sends a half to the even side, as R's round() does.
#if defined(GANNET_AVX512)
GANNET_FORMULA Native native_nearest(Native x) { return _mm512_maskz_roundscale_pd(0xff, x, 8); }
GANNET_FORMULA Native native_floor(Native x) { return _mm512_maskz_roundscale_pd(0xff, x, 9); }
#elif defined(GANNET_AVX2)
GANNET_FORMULA Native native_nearest(Native x) { return _mm256_round_pd(x, 8); }
GANNET_FORMULA Native native_floor(Native x) { return _mm256_round_pd(x, 9); }
#else
GANNET_FORMULA Native native_nearest(Native x) {
  const Native rounder = x < 0.0 ? native_splat(-0x1p52) : native_splat(0x1p52);
  return (x < 0.0 ? -x : x) < 0x1p52 ? (x + rounder) - rounder : x;
}
GANNET_FORMULA Native native_floor(Native x) {
  const Native whole = native_nearest(x);
  return x < whole ? whole - 1.0 : whole;
}
#endif

template <int... R>
GANNET_FORMULA Pack<R...> nearest(const Pack<R...>& x) {
  return {{native_nearest(x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA Pack<R...> floor(const Pack<R...>& x) {
  return {{native_floor(x.registers[R])...}};
}

// A bit for each lane that exceeds the limit.
template <int... R>
GANNET_FORMULA unsigned mask_above(const Pack<R...>& x, double limit) {
  return (... | (native_lanes_below(native_splat(limit), x.registers[R]) << (R * kNativeLanes)));
}

}  // namespace gannet::GANNET_TARGET

#include "compute/addressed_bits.hpp"

namespace gannet::GANNET_TARGET {

// Two independent uniforms on (0, 1) for each item, which is a whole number under 2^32.
template <int... R>
GANNET_FORMULA Two<Pack<R...>> uniforms(const DrawAddress& at, const Pack<R...>& items,
                                        std::uint32_t attempt) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
  Philox<LaneWords> words[] = {
      counter_at(at, LaneWords{bits_of(items.registers[R] + 0x1p52)}, attempt)...};
  GANNET_UNROLLED for (std::uint32_t round = 0; round < kPhiloxRounds; ++round) {
    (words[R].mix(at.seed, at.chain | kAddressedKey, round), ...);
  }
  return {{{(from_bits(mantissa_bits(words[R].a.bits, words[R].b.bits)) - kJustUnderOne)...}},
          {{(from_bits(mantissa_bits(words[R].c.bits, words[R].d.bits)) - kJustUnderOne)...}}};
}

// A positive normal x is first * 2^second, with first between sqrt(1/2) and sqrt(2).
template <int... R>
GANNET_FORMULA Two<Pack<R...>> split_exponent(const Pack<R...>& x) {
  return {{{mantissa_of(x.registers[R])...}}, {{exponent_of(x.registers[R])...}}};
}

}  // namespace gannet::GANNET_TARGET
