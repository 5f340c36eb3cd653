#pragma once

#include "compute/simd/native.hpp"

namespace gannet::GANNET_TARGET {

// Registers R = 0, 1, ... of doubles, worked in step. The long dependency chains of exp and log
// leave the arithmetic units idle unless several are interleaved. Operations expand R and do not
// loop, because GCC keeps an array in memory if it has a variable index.
template <int... R>
struct Pack {
  static constexpr Index kLanes = Index{sizeof...(R)} * kNativeLanes;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
  Native registers[sizeof...(R)];

  static GANNET_FORMULA Pack filled(Native value) { return {{(static_cast<void>(R), value)...}}; }
  static GANNET_FORMULA Pack from(const double* data) {
    return {{native_load(data + R * kNativeLanes)...}};
  }
};

using Narrow = Pack<0>;
using Wide = Pack<0, 1, 2, 3>;
#if GANNET_VECTOR_BYTES == 64
using EightLanes = Narrow;
using SixteenLanes = Pack<0, 1>;
#elif GANNET_VECTOR_BYTES == 32
using EightLanes = Pack<0, 1>;
using SixteenLanes = Wide;
#else
using EightLanes = Wide;
using SixteenLanes = Pack<0, 1, 2, 3, 4, 5, 6, 7>;
#endif

template <typename V>
GANNET_FORMULA V splat(double value) {
  return V::filled(native_splat(value));
}

template <typename V, typename T>
GANNET_FORMULA V load(const HostView<T>& view, Index first) {
  assert(first + V::kLanes <= view.size());
  return V::from(&view[first]);
}

template <int... R>
GANNET_FORMULA void store(const HostView<double>& view, Index first, const Pack<R...>& x) {
  assert(first + Pack<R...>::kLanes <= view.size());
  double* data = &view[first];
  (native_store(data + R * kNativeLanes, x.registers[R]), ...);
}

#define GANNET_PACK_OPERATOR(op)                                                    \
  template <int... R>                                                               \
  GANNET_FORMULA Pack<R...> operator op(const Pack<R...>& a, const Pack<R...>& b) { \
    return {{(a.registers[R] op b.registers[R])...}};                               \
  }                                                                                 \
  template <int... R>                                                               \
  GANNET_FORMULA Pack<R...> operator op(const Pack<R...>& a, double b) {            \
    return {{(a.registers[R] op b)...}};                                            \
  }                                                                                 \
  template <int... R>                                                               \
  GANNET_FORMULA Pack<R...> operator op(double a, const Pack<R...>& b) {            \
    return {{(a op b.registers[R])...}};                                            \
  }

GANNET_PACK_OPERATOR(+)
GANNET_PACK_OPERATOR(-)
GANNET_PACK_OPERATOR(*)
GANNET_PACK_OPERATOR(/)
#undef GANNET_PACK_OPERATOR

template <int... R>
GANNET_FORMULA Pack<R...> operator-(const Pack<R...>& x) {
  return {{-x.registers[R]...}};
}

// at_least() and at_most() pass on a NaN in `x`.
template <int... R>
GANNET_FORMULA Pack<R...> at_least(const Pack<R...>& x, const Pack<R...>& floor) {
  return {{native_max(floor.registers[R], x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA Pack<R...> at_least(const Pack<R...>& x, double floor) {
  return {{native_max(native_splat(floor), x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA Pack<R...> at_most(const Pack<R...>& x, double ceiling) {
  return {{native_min(native_splat(ceiling), x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA Pack<R...> magnitude(const Pack<R...>& x) {
  return {{from_bits(bits_of(x.registers[R]) & (~0ULL >> 1U))...}};
}

template <int... R>
GANNET_FORMULA Pack<R...> sqrt(const Pack<R...>& x) {
  return {{native_sqrt(x.registers[R])...}};
}

// Lane by lane, x < limit ? below : otherwise.
template <int... R>
GANNET_FORMULA Pack<R...> where_below(const Pack<R...>& x, double limit, const Pack<R...>& below,
                                      const Pack<R...>& otherwise) {
  return {
      {(x.registers[R] < native_splat(limit) ? below.registers[R] : otherwise.registers[R])...}};
}

template <int... R>
GANNET_FORMULA Native largest_register(const Pack<R...>& x) {
  Native top = x.registers[0];
  ((top = R == 0 ? top : native_max(top, x.registers[R])), ...);
  return top;
}

// For choosing between two routes to one result. A NaN may send it either way.
template <int... R>
GANNET_FORMULA bool all_below(const Pack<R...>& x, double limit) {
  constexpr unsigned kEveryLane = (1U << kNativeLanes) - 1;
  return native_lanes_below(largest_register(x), native_splat(limit)) == kEveryLane;
}

// A bit for each lane that exceeds the limit.
GANNET_FORMULA unsigned lanes_above(const Narrow& x, double limit) {
  return native_lanes_below(native_splat(limit), x.registers[0]);
}

template <int... R>
GANNET_FORMULA double first_lane(const Pack<R...>& x) {
  return x.registers[0][0];
}

template <int... R>
GANNET_FORMULA double largest_lane(const Pack<R...>& x) {
  const Native top = largest_register(x);
  double largest = top[0];
  _Pragma("GCC unroll 8") for (Index lane = 1; lane < kNativeLanes; ++lane) {
    largest = top[lane] > largest ? top[lane] : largest;
  }
  return largest;
}

template <int... R>
GANNET_FORMULA double sum_lanes(const Pack<R...>& x) {
  return native_sum((... + x.registers[R]));
}

}  // namespace gannet::GANNET_TARGET
