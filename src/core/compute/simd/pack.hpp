#pragma once

#include "compute/simd/native.hpp"

#define GANNET_FOR_REGISTERS(r) _Pragma("GCC unroll 8") for (int r = 0; r < N; ++r)

namespace gannet::GANNET_TARGET {

// N registers of doubles, worked in step. The long dependency chains of exp and log leave the
// arithmetic units idle unless several are interleaved.
template <int N>
struct Pack {
  static constexpr Index kLanes = N * kNativeLanes;
  Native registers[N];  // NOLINT(modernize-avoid-c-arrays): std::array has another target
};

using Narrow = Pack<1>;
using Wide = Pack<4>;

template <typename V>
GANNET_FORMULA V splat(double value) {
  constexpr int N = V::kLanes / kNativeLanes;
  V out;
  GANNET_FOR_REGISTERS (r) out.registers[r] = native_splat(value);
  return out;
}

template <typename V, typename T>
GANNET_FORMULA V load(const HostView<T>& view, Index first) {
  constexpr int N = V::kLanes / kNativeLanes;
  assert(first + V::kLanes <= view.size());
  const double* data = &view[first];
  V out;
  GANNET_FOR_REGISTERS (r) {
    Native value;
    __builtin_memcpy(&value, data + r * kNativeLanes, sizeof(Native));
    out.registers[r] = value;
  }
  return out;
}

template <int N>
GANNET_FORMULA void store(const HostView<double>& view, Index first, const Pack<N>& x) {
  using Unaligned = double __attribute__((vector_size(GANNET_VECTOR_BYTES), aligned(8)));
  assert(first + Pack<N>::kLanes <= view.size());
  auto* data = reinterpret_cast<Unaligned*>(&view[first]);
  GANNET_FOR_REGISTERS (r) data[r] = x.registers[r];
}

#define GANNET_PACK_OPERATOR(op)                                                  \
  template <int N>                                                                \
  GANNET_FORMULA Pack<N> operator op(const Pack<N>& a, const Pack<N>& b) {        \
    Pack<N> out;                                                                  \
    GANNET_FOR_REGISTERS (r) out.registers[r] = a.registers[r] op b.registers[r]; \
    return out;                                                                   \
  }                                                                               \
  template <int N>                                                                \
  GANNET_FORMULA Pack<N> operator op(const Pack<N>& a, double b) {                \
    return a op splat<Pack<N>>(b);                                                \
  }                                                                               \
  template <int N>                                                                \
  GANNET_FORMULA Pack<N> operator op(double a, const Pack<N>& b) {                \
    return splat<Pack<N>>(a) op b;                                                \
  }

GANNET_PACK_OPERATOR(+)
GANNET_PACK_OPERATOR(-)
GANNET_PACK_OPERATOR(*)
GANNET_PACK_OPERATOR(/)
#undef GANNET_PACK_OPERATOR

template <int N>
GANNET_FORMULA Pack<N> operator-(const Pack<N>& x) {
  Pack<N> out;
  GANNET_FOR_REGISTERS (r) out.registers[r] = -x.registers[r];
  return out;
}

// at_least() and at_most() pass on a NaN in `x`.
template <int N>
GANNET_FORMULA Pack<N> at_least(const Pack<N>& x, const Pack<N>& floor) {
  Pack<N> out;
  GANNET_FOR_REGISTERS (r) out.registers[r] = native_max(floor.registers[r], x.registers[r]);
  return out;
}

template <int N>
GANNET_FORMULA Pack<N> at_least(const Pack<N>& x, double floor) {
  return at_least(x, splat<Pack<N>>(floor));
}

template <int N>
GANNET_FORMULA Pack<N> at_most(const Pack<N>& x, double ceiling) {
  Pack<N> out;
  GANNET_FOR_REGISTERS (r) out.registers[r] = native_min(native_splat(ceiling), x.registers[r]);
  return out;
}

template <int N>
GANNET_FORMULA Pack<N> magnitude(const Pack<N>& x) {
  Pack<N> out;
  GANNET_FOR_REGISTERS (r) out.registers[r] = from_bits(bits_of(x.registers[r]) & (~0ULL >> 1U));
  return out;
}

template <int N>
GANNET_FORMULA Pack<N> sqrt(const Pack<N>& x) {
  Pack<N> out;
  GANNET_FOR_REGISTERS (r) out.registers[r] = native_sqrt(x.registers[r]);
  return out;
}

// Lane by lane, x < limit ? below : otherwise.
template <int N>
GANNET_FORMULA Pack<N> where_below(const Pack<N>& x, double limit, const Pack<N>& below,
                                   const Pack<N>& otherwise) {
  Pack<N> out;
  GANNET_FOR_REGISTERS (r) {
    out.registers[r] =
        x.registers[r] < native_splat(limit) ? below.registers[r] : otherwise.registers[r];
  }
  return out;
}

template <int N>
GANNET_FORMULA Native largest_register(const Pack<N>& x) {
  Native top = x.registers[0];
  GANNET_FOR_REGISTERS (r) top = r == 0 ? top : native_max(top, x.registers[r]);
  return top;
}

// For choosing between two routes to one result. A NaN may send it either way.
template <int N>
GANNET_FORMULA bool all_below(const Pack<N>& x, double limit) {
  constexpr unsigned kEveryLane = (1U << kNativeLanes) - 1;
  return native_lanes_below(largest_register(x), native_splat(limit)) == kEveryLane;
}

// A bit for each lane that exceeds the limit.
GANNET_FORMULA unsigned lanes_above(const Narrow& x, double limit) {
  return native_lanes_below(native_splat(limit), x.registers[0]);
}

template <int N>
GANNET_FORMULA double first_lane(const Pack<N>& x) {
  return x.registers[0][0];
}

template <int N>
GANNET_FORMULA double largest_lane(const Pack<N>& x) {
  const Native top = largest_register(x);
  double largest = top[0];
  _Pragma("GCC unroll 8") for (Index lane = 1; lane < kNativeLanes; ++lane) {
    largest = top[lane] > largest ? top[lane] : largest;
  }
  return largest;
}

template <int N>
GANNET_FORMULA double sum_lanes(const Pack<N>& x) {
  Native total = x.registers[0];
  GANNET_FOR_REGISTERS (r) total = r == 0 ? total : total + x.registers[r];
  return native_sum(total);
}

}  // namespace gannet::GANNET_TARGET
