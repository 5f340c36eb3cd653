#pragma once
// log Phi(x), the log-likelihood of a success, in single precision.

#include "jsdm/formulas/noise.hpp"

namespace gannet::GANNET_TARGET {

// Phi(x) and phi(x), both divided by exp(-x^2 / 2) if x is negative, so that neither underflows.
template <typename V>
struct ScaledSuccess {
  V chance, density;
};

template <typename V>
GANNET_FORMULA ScaledSuccess<V> scaled_success(const V& x) {
  const V tail = scaled_normal_tail(at_most(magnitude(x), 1e15F));
  const V positive = at_most(at_least(x, 0.0F), 12.0F);
  const V decay = single_exp(positive * positive * -0.5F);
  return {where_below(x, 0.0F, tail, 1.0F - tail * decay), decay * 0.39894228F};
}

template <typename V>
GANNET_FORMULA V success_derivative(const V& x) {
  const ScaledSuccess<V> success = scaled_success(x);
  return success.density / success.chance;
}

template <typename V>
GANNET_FORMULA V success_curvature(const V& x) {
  const V derivative = success_derivative(x);
  return at_most(at_least(derivative * (derivative + x), 0.0F), 1.0F);
}

template <typename V>
GANNET_FORMULA V success_gain(const V& x, const V& step) {
  const V before = at_most(x, 0.0F), after = at_most(x + step, 0.0F);
  return single_log(scaled_success(x + step).chance / scaled_success(x).chance) -
         (after - before) * (after + before) * 0.5F;
}

}  // namespace gannet::GANNET_TARGET
