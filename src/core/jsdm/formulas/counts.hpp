#pragma once
// The latent log mean z of a count y. It is Poisson if `size` is 0, and otherwise negative
// binomial.

#include "jsdm/formulas/noise.hpp"

namespace gannet::GANNET_TARGET {

// Keeps products of means within single precision.
template <typename V>
GANNET_FORMULA V bounded(const V& z) {
  return at_most(at_least(z, -40.0F), 40.0F);
}

template <typename V>
GANNET_FORMULA V single_log1p(const V& x) {
  const V sum = at_least(x + 1.0F, 1e-30F);
  return single_log(sum) + at_most(x - (sum - 1.0F), 1.0F) / sum;
}

// The log-likelihood at z + step less that at z, arranged so that large counts do not cancel.
template <typename V>
GANNET_FORMULA V count_gain(const V& y, const V& z, const V& step, float size) {
  const V mean = single_exp(bounded(z));
  if (size == 0) return y * step - mean * single_expm1(bounded(step));
  const V excess = mean - size;
  const V share = where_below(excess, 0.0F, mean, filled<V>(size)) / (mean + size);
  const V growth = single_expm1(bounded(where_below(excess, 0.0F, step, -step)));
  return where_below(excess, 0.0F, y, filled<V>(-size)) * step -
         (y + size) * single_log1p(share * growth);
}

// Near the mode of the residual z - mean, and the curvature there. Any function of the arguments
// would keep the update exact.
template <typename V>
struct CountMode {
  V residual, precision;
};

template <typename V>
GANNET_FORMULA CountMode<V> count_mode(const V& y, const V& mean, float precision, float size) {
  const float dispersion = size == 0 ? 0 : 1 / size;
  const V weight = (y + 0.5F) / ((y + 0.5F) * dispersion + 1.0F);
  CountMode<V> mode{weight * (single_log(y + 0.5F) - mean) / (weight + precision), weight};
  GANNET_ROLLED for (int step = 0; step < 3; ++step) {
    const V expected = single_exp(bounded(mean + mode.residual));
    const V damping = 1.0F / (expected * dispersion + 1.0F);
    mode.precision = expected * damping * damping * (y * dispersion + 1.0F) + precision;
    const V derivative = (y - expected) * damping - mode.residual * precision;
    mode.residual = mode.residual + at_most(at_least(derivative / mode.precision, -2.0F), 2.0F);
  }
  return mode;
}

template <typename V>
GANNET_FORMULA V log_logistic_density(const V& x) {
  return -magnitude(x) - single_log(single_exp(bounded(-magnitude(x))) + 1.0F) * 2.0F;
}

// Independence Metropolis-Hastings for the residual. It proposes a logistic draw round the mode,
// whose tails are heavier than the target's.
template <typename V>
GANNET_FORMULA V update_count(const jsdm::SpeciesTask& task, const V& y, const V& mean,
                              const V& residual, const UniformPair<V>& u) {
  const float precision = 1 / (task.sd * task.sd);
  const CountMode<V> mode = count_mode(y, mean, precision, task.size);
  const V scale = 0.58F / single_sqrt(mode.precision);
  const V distance = single_log((1.0F - u.first.tail) / u.first.tail);
  const V proposed = mode.residual + where_below(u.first.side, 0.0F, -distance, distance) * scale;
  if (task.restart) return proposed;
  const V step = proposed - residual;
  const V gain = log_logistic_density((residual - mode.residual) / scale) -
                 log_logistic_density(distance) + count_gain(y, mean + residual, step, task.size) -
                 step * (residual + step * 0.5F) * precision;
  return where_below(single_log(value_of(u.second)) - gain, 0.0F, proposed, residual);
}

}  // namespace gannet::GANNET_TARGET
