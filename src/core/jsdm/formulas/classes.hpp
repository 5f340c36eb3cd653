#pragma once
// The chances of ordered classes in prediction, in double precision, for a pack of draws.

#include "jsdm/formulas/marginal.hpp"

namespace gannet::GANNET_TARGET::response {

// Beyond the first and the last, they are out of reach.
template <typename V>
GANNET_FORMULA V threshold_of(const jsdm::PredictedCell& cell, Index k) {
  if (k < 0) return splat<V>(-jsdm::kNoThreshold);
  if (k >= cell.thresholds.count) return splat<V>(jsdm::kNoThreshold);
  return load<V>(cell.thresholds.values, cell.thresholds.at + k * cell.thresholds.stride);
}

// Of the log chance of class k. As in interval.hpp, the interval is turned to lie mostly above 0.
template <typename V>
GANNET_OUTLINED Expansion<V> class_expansion(const jsdm::PredictedCell& cell, Index k,
                                             const V& link) {
  const V lower = threshold_of<V>(cell, k - 1) - link, upper = threshold_of<V>(cell, k) - link;
  const V middle = lower + upper;
  const V near = where_below(middle, 0.0, -upper, lower),
          far = where_below(middle, 0.0, -lower, upper);
  const ScaledChance<V> above = scaled_chance(-near);
  const V decay = exp(at_least(far * far * -0.5 - above.exponent, -600.0));
  const V mass = at_least(above.factor - scaled_tail(far) * decay, 1e-300);
  const V far_density = decay * 0.3989422804014327, mean = (above.density - far_density) / mass;
  const V curvature = mean * mean + (far * far_density - near * above.density) / mass;
  return {log(mass) + above.exponent, where_below(middle, 0.0, -mean, mean),
          at_most(at_least(curvature, 0.0), 1.0)};
}

}  // namespace gannet::GANNET_TARGET::response
