#pragma once
// What each arithmetic instruction does to a pack or a GPU thread's number. Include after
// simd/words.hpp or device/words.cuh.

#include "compute/normal_tails.hpp"
#include "compute/variates.hpp"

namespace gannet::GANNET_TARGET {

template <typename V>
GANNET_FORMULA V apply_unary(ssm::Op op, const V& a) {
  using ssm::Op;
  switch (op) {
    case Op::kAbs:
      return magnitude(a);
    case Op::kFloor:
      return floor(a);
    case Op::kRound:
      return nearest(a);
    case Op::kSqrt:
      return sqrt(a);
    case Op::kExp:
      return exp(a);
    case Op::kExpm1:
      return expm1(a);
    case Op::kLog:
      return log(a);
    case Op::kLog1p:
      return log(a + 1.0) +
             where_below(magnitude(a), 1.0, (a - (a + 1.0 - 1.0)) / (a + 1.0), splat<V>(0));
    case Op::kLogGamma:
      return log_gamma(a);
    case Op::kSin:
      return sine(a);
    case Op::kNormalCdf:
      return normal_below(a);
    case Op::kLogNormalCdf:
      return log_normal_below(a);
    case Op::kNormalQuantile:
      return normal_quantile_of_log(a);
    case Op::kNanOrZero:
      return at_most(magnitude(a), 0.0);
    default:
      assert(op == Op::kCopy);
      return a;
  }
}

template <typename V>
GANNET_FORMULA V apply_binary(ssm::Op op, const V& a, const V& b) {
  using ssm::Op;
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kDivide:
      return a / b;
    case Op::kMinimum:
      return where_below(b - a, 0.0, b, a);
    case Op::kMaximum:
      return where_below(a - b, 0.0, b, a);
    case Op::kLess:
      return where_below(a - b, 0.0, splat<V>(1), splat<V>(0));
    default:
      assert(op == Op::kEqual);
      return where_below(magnitude(a - b), kLeastNormal, splat<V>(1), splat<V>(0));
  }
}

template <typename V>
GANNET_FORMULA V apply_ternary(ssm::Op op, const V& a, const V& b, const V& c) {
  return op == ssm::Op::kMultiplyAdd ? a * b + c : where_below(magnitude(a), kLeastNormal, c, b);
}

// A randomly shifted lattice. Steps of the golden ratio spread any run of items evenly.
template <typename V>
GANNET_FORMULA V spread_uniform(const V& shift, const V& item) {
  const V turns = item * 0.6180339887498949 + shift;
  return turns - floor(turns);
}

// The log of a look ahead with its floor, from the log of that look ahead over its mean.
template <typename V>
GANNET_FORMULA V floored_look(const V& look) {
  const V small = exp(-magnitude(look));
  return at_least(look, 0.0) +
         log(where_below(look, 0.0, small * (1 - ssm::kLookFloor) + ssm::kLookFloor,
                         small * ssm::kLookFloor + (1 - ssm::kLookFloor)));
}

}  // namespace gannet::GANNET_TARGET
