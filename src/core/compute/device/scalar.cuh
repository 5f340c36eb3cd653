#pragma once
// The vocabulary of simd/pack.hpp and simd/math.hpp for one GPU thread, so that a formula written
// against it compiles for both.

#include <cmath>

#include "compute/view.hpp"

#define GANNET_TARGET device
#ifdef __CUDACC__
#define GANNET_DEVICE __device__
#define GANNET_FORMULA __device__ __forceinline__
#define GANNET_OUTLINED __device__ __noinline__
#define GANNET_ROLLED _Pragma("unroll 1")  // nvcc would copy even a large loop body seven times
#define GANNET_UNROLLED _Pragma("unroll")
#else
#define GANNET_DEVICE
#define GANNET_FORMULA inline
#define GANNET_OUTLINED
#define GANNET_ROLLED
#define GANNET_UNROLLED
#endif
// A call would copy the kernel's arguments to local memory.
#define GANNET_LARGE_FORMULA GANNET_FORMULA

namespace gannet::device {

using ::exp;
using ::expm1;
using ::log;
using ::log1p;
using ::sqrt;

GANNET_OUTLINED inline double log_of_normal(double x) { return log(x); }

template <typename V>
GANNET_FORMULA V splat(double value) {
  return value;
}

template <typename V, typename View>
GANNET_FORMULA V load(const View& view, Index i) {
  return view[i];
}

template <typename View>
GANNET_FORMULA void store(const View& view, Index i, double value) {
  view[i] = value;
}

GANNET_FORMULA double at_least(double x, double floor) { return floor > x ? floor : x; }
GANNET_FORMULA double at_most(double x, double ceiling) { return ceiling < x ? ceiling : x; }
GANNET_FORMULA double magnitude(double x) { return ::fabs(x); }
GANNET_FORMULA bool all_below(double x, double limit) { return x < limit; }
GANNET_FORMULA double sum_lanes(double x) { return x; }
GANNET_FORMULA double first_lane(double x) { return x; }
GANNET_FORMULA double where_below(double x, double limit, double below, double otherwise) {
  return x < limit ? below : otherwise;
}

}  // namespace gannet::device
