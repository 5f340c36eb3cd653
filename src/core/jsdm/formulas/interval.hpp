#pragma once
// A standard normal between two bounds, in single precision. Each formula first turns the interval
// so that its middle is above 0, where upper tails are precise.

#include "jsdm/formulas/probit.hpp"
#include "jsdm/formulas/truncated.hpp"

namespace gannet::GANNET_TARGET {

template <typename V>
struct Interval {
  V sign;  // -1 if it was turned
  V near, far;
};

// That of a latent value's residual, in the class `y`.
template <typename V>
GANNET_FORMULA Interval<V> interval_of(const jsdm::Thresholds& thresholds, const V& y,
                                       const V& link) {
  V lower = filled<V>(-jsdm::kNoThreshold), upper = filled<V>(jsdm::kNoThreshold);
  GANNET_ROLLED for (int k = 0; k < thresholds.count; ++k) {
    const V threshold = filled<V>(thresholds.at[k]);
    const float border = static_cast<float>(k) + 0.5F;
    lower = where_below(y, border, lower, threshold);
    upper = where_below(y, border, at_most(upper, thresholds.at[k]), upper);
  }
  const V centre = at_most(at_least(link, -0.3F * jsdm::kNoThreshold), 0.3F * jsdm::kNoThreshold);
  const V middle = lower + upper - centre * 2.0F;
  return {where_below(middle, 0.0F, filled<V>(-1), filled<V>(1)),
          where_below(middle, 0.0F, centre - upper, lower - centre),
          where_below(middle, 0.0F, centre - lower, upper - centre)};
}

// All are divided by exp(-depth^2 / 2), where the depth is `near` or 0, so that none underflows.
template <typename V>
struct ScaledInterval {
  V depth, mass, near_density, far_density;
};

template <typename V>
GANNET_FORMULA ScaledInterval<V> scaled_interval(const Interval<V>& interval) {
  const ScaledSuccess<V> above = scaled_success(-interval.near);
  const V depth = at_least(interval.near, 0.0F);
  const V decay =
      single_exp(at_least((depth - interval.far) * (depth + interval.far) * 0.5F, -70.0F));
  return {depth, at_least(above.chance - scaled_normal_tail(interval.far) * decay, 1e-12F),
          above.density, decay * 0.39894228F};
}

// The log of the second's mass over the first's.
template <typename V>
GANNET_FORMULA V interval_gain(const Interval<V>& from, const Interval<V>& to) {
  const ScaledInterval<V> before = scaled_interval(from), after = scaled_interval(to);
  return single_log(after.mass / before.mass) -
         (after.depth - before.depth) * (after.depth + before.depth) * 0.5F;
}

// Of the log mass, by the linear predictor.
template <typename V>
GANNET_FORMULA V interval_derivative(const Interval<V>& interval) {
  const ScaledInterval<V> own = scaled_interval(interval);
  return interval.sign * (own.near_density - own.far_density) / own.mass;
}

template <typename V>
GANNET_FORMULA V interval_curvature(const Interval<V>& interval) {
  const ScaledInterval<V> own = scaled_interval(interval);
  const V mean = (own.near_density - own.far_density) / own.mass;
  const V edges =
      (interval.far * own.far_density - at_least(interval.near, -12.0F) * own.near_density) /
      own.mass;
  return at_most(at_least(mean * mean + edges, 0.0F), 1.0F);
}

// The point with these probabilities under and over it. Only the smaller need be precise.
template <typename V>
GANNET_FORMULA V normal_point(const V& under, const V& over) {
  const V tail = at_most(at_least(where_below(over, 0.5F, over, under), 1e-37F), 0.5F);
  const V distance = normal_distance(tail);
  return where_below(over, 0.5F, distance, -distance);
}

// The tails beyond an interval's ends.
template <typename V>
struct IntervalTails {
  V under_near, over_near, over_far;
};

template <typename V>
GANNET_FORMULA IntervalTails<V> tails_of(const Interval<V>& interval) {
  const V tail = normal_tail(interval.near);
  return {where_below(interval.near, 0.0F, tail, 1.0F - tail),
          where_below(interval.near, 0.0F, 1.0F - tail, tail), normal_tail(interval.far)};
}

// The residual that has these masses of the interval on its near and its far side.
template <typename V>
GANNET_FORMULA V point_within(const Interval<V>& interval, const IntervalTails<V>& tails,
                              const V& nearer, const V& further) {
  const V point =
      at_least(normal_point(tails.under_near + nearer, tails.over_far + further), interval.near);
  return -interval.sign * at_least(-point, -interval.far);
}

template <typename V>
GANNET_OUTLINED V draw_far_within(V near, V far, V survival) {
  const V depth = at_least(near, -kFarMean), width = at_most(far - near, 50.0F);
  const V beyond = single_exp(at_least(far_log_survival(depth, width), -80.0F));
  const V excess = far_quantile(-depth, single_log(beyond + survival * (1.0F - beyond)));
  return near - at_least(-excess, -width);
}

template <typename V>
GANNET_FORMULA V draw_within(const Interval<V>& interval, const Uniform<V>& u) {
  const IntervalTails<V> tails = tails_of(interval);
  const V mass = tails.over_near - tails.over_far;
  const V survival = where_below(u.side, 0.0F, 1.0F - u.tail, u.tail);
  const V point = point_within(interval, tails, value_of(u) * mass, survival * mass);
  if (!any_below(-interval.near, kFarMean)) return point;
  return where_below(-interval.near, kFarMean,
                     interval.sign * draw_far_within(interval.near, interval.far, survival), point);
}

// The opposite quantile. It does not serve where `near` is beyond -kFarMean.
template <typename V>
GANNET_FORMULA V reflect_within(const Interval<V>& interval, const V& residual) {
  const IntervalTails<V> tails = tails_of(interval);
  const V point = interval.sign * residual, own = normal_tail(point);
  const V nearer = where_below(point, 0.0F, own - tails.under_near, tails.over_near - own);
  const V further = where_below(point, 0.0F, 1.0F - own, own) - tails.over_far;
  // Rounding must not make the mass beyond the new point nothing.
  const V least = where_below(interval.near, 0.0F, tails.under_near, tails.over_near) * 3e-8F;
  return point_within(interval, tails, at_least(further, 0.0F), at_least(nearer, least));
}

}  // namespace gannet::GANNET_TARGET
