#pragma once
// The vocabulary of simd/singles.hpp and simd/singles_math.hpp for one GPU thread.

#include <cstdint>

#include "compute/device/scalar.cuh"

namespace gannet::device {

template <typename V>
GANNET_FORMULA V filled(float value) {
  return value;
}

template <typename V, typename View>
GANNET_FORMULA V load_singles(const View& view, Index i) {
  return view[i];
}

template <typename V>
GANNET_FORMULA std::uint32_t counting(std::uint32_t first, std::uint32_t /*step*/) {
  return first;
}

GANNET_FORMULA float at_least(float x, float floor) { return floor > x ? floor : x; }
GANNET_FORMULA float at_most(float x, float ceiling) { return ceiling < x ? ceiling : x; }
GANNET_FORMULA float magnitude(float x) { return ::fabsf(x); }
GANNET_FORMULA bool any_below(float x, float limit) { return x < limit; }
GANNET_FORMULA float where_below(float x, float limit, float below, float otherwise) {
  return x < limit ? below : otherwise;
}
GANNET_FORMULA float single_sqrt(float x) { return ::sqrtf(x); }
GANNET_FORMULA float single_exp(float x) { return ::expf(x); }
GANNET_FORMULA float single_expm1(float x) { return ::expm1f(x); }
GANNET_FORMULA float single_log(float x) { return ::logf(x); }

GANNET_FORMULA float signed_value(std::uint32_t x) {
  return static_cast<float>(static_cast<std::int32_t>(x));
}

}  // namespace gannet::device
