#pragma once
// Vector exp and log, good to 3 units in the last place. Calls to libm do not vectorise.

#include "compute/simd/pack.hpp"

#include "compute/polynomial.hpp"

namespace gannet::GANNET_TARGET {

// log(2) in two parts. The first has trailing zeros, so its products with exponents are exact.
constexpr double kLog2High = 0x1.62e42feep-1;
constexpr double kLog2Low = 0x1.a39ef35793c76p-33;
constexpr unsigned kMantissaBits = 52;
constexpr double kExponentBias = 1023;

// exp(x) = power (1 + r q), with power a power of two and |r| at most log(2) / 2.
template <int... R>
struct ExpParts {
  Pack<R...> power, r, q;
};

template <int... R>
GANNET_FORMULA ExpParts<R...> exp_parts(const Pack<R...>& unclamped) {
  // The limits make the biased exponent 0 and 2047, which are the bits of zero and infinity.
  const Pack<R...> x = at_most(at_least(unclamped, -709.0), 710.0);
  // Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
  constexpr double kRounder = 0x1.8p52 + kExponentBias;
  const Pack<R...> rounded = x * 1.4426950408889634 + kRounder;
  const Pack<R...> exponent = rounded - kRounder;
  const Pack<R...> r = (x - exponent * kLog2High) - exponent * kLog2Low;
  // Beyond its first term, q is the Chebyshev interpolant on |r| <= log(2) / 2.
  return {{{from_bits(bits_of(rounded.registers[R]) << kMantissaBits)...}},
          r,
          polynomial(r, 1.0, 0.5000000000000001, 0.16666666666666669, 0.04166666666662416,
                     0.008333333333330063, 0.0013888888917199863, 0.00019841269863042963,
                     2.4801521317484083e-05, 2.7557268476553695e-06, 2.7620078203806394e-07,
                     2.5100377619606372e-08)};
}

// Results under 1.6e-308 become zero, which also avoids slow subnormal arithmetic, and those over
// 1.3e308 infinity.
template <int... R>
GANNET_FORMULA Pack<R...> exp(const Pack<R...>& x) {
  const ExpParts<R...> parts = exp_parts(x);
  return parts.power * (parts.r * parts.q + 1.0);
}

template <int... R>
GANNET_FORMULA Pack<R...> expm1(const Pack<R...>& x) {
  const ExpParts<R...> parts = exp_parts(x);
  const Pack<R...> excess = parts.r * parts.q;
  return where_below(x, 700.0, parts.power * excess + (parts.power - 1.0),
                     parts.power * (excess + 1.0));
}

// A positive normal x is mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2)).
constexpr std::uint64_t kBitsOfOne = 0x3ff0000000000000;

GANNET_FORMULA NativeBits biased_exponent(Native x) {
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcd;
  return (bits_of(x) + (kBitsOfOne - kRootHalf)) >> kMantissaBits;
}

GANNET_FORMULA Native exponent_of(Native x) {
  constexpr std::uint64_t kTwoToThe52 = 0x4330000000000000;
  return from_bits(biased_exponent(x) | kTwoToThe52) - (0x1p52 + kExponentBias);
}

GANNET_FORMULA Native mantissa_of(Native x) {
  return from_bits(bits_of(x) - (biased_exponent(x) << kMantissaBits) + kBitsOfOne);
}

// log(x) + shift log(2), for a positive normal x.
template <int... R, typename Shift>
GANNET_FORMULA Pack<R...> shifted_log(const Pack<R...>& x, const Shift& shift) {
  using V = Pack<R...>;
  // log(1 + f) = 2 atanh(s) with s = f / (2 + f), arranged so that f itself is not rounded.
  const V f = V{{mantissa_of(x.registers[R])...}} - 1.0;
  const V s = f / (f + 2.0);
  const V s2 = s * s;
  const V tail = s2 * polynomial(s2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13,
                                 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21);
  const V exponent = V{{exponent_of(x.registers[R])...}} + shift;
  return exponent * kLog2High + (f - (s * (f - tail) - exponent * kLog2Low));
}

// For an x that is known to be positive, normal and finite. The other cases cost as much again.
template <int... R>
GANNET_FORMULA Pack<R...> log_of_normal(const Pack<R...>& x) {
  return shifted_log(x, -0.0);  // adding this zero, unlike 0.0, compiles to nothing
}

template <int... R>
GANNET_FORMULA Pack<R...> log(const Pack<R...>& x) {
  using V = Pack<R...>;
  using Limits = std::numeric_limits<double>;
  constexpr double kSmallestNormal = Limits::min();
  V out = shifted_log(where_below(x, kSmallestNormal, x * 0x1p54, x),
                      where_below(x, kSmallestNormal, splat<V>(-54), splat<V>(0)));
  out = where_below(x, Limits::infinity(), out, x);
  out = where_below(x, Limits::denorm_min(), splat<V>(-Limits::infinity()), out);
  return where_below(x, 0.0, splat<V>(Limits::quiet_NaN()), out);
}

// For finite x above -1.
template <int... R>
GANNET_FORMULA Pack<R...> log1p(const Pack<R...>& x) {
  const Pack<R...> sum = x + 1.0;
  return log(sum) + (x - (sum - 1.0)) / sum;
}

}  // namespace gannet::GANNET_TARGET
