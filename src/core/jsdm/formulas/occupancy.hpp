#pragma once
// A cell whose species may have been missed, in single precision. With x the linear predictor times
// the cell's sign, the likelihood is Phi(x) + miss Phi(-x). `miss` is 0 where the species was seen,
// and otherwise the chance that every visit would miss it.

#include "jsdm/formulas/interval.hpp"

namespace gannet::GANNET_TARGET {

// The likelihood, the part of it in which the species was missed, and its derivative by x. All are
// divided by exp(-depth^2 / 2).
template <typename V>
struct ScaledOccupancy {
  V depth, chance, missed, derivative;
};

template <typename V>
GANNET_FORMULA ScaledOccupancy<V> scaled_occupancy(const V& x, const V& miss) {
  // Beyond that, any miss is the whole likelihood.
  const V own = where_below(miss, 1e-30F, x, at_least(x, -12.0F)), depth = at_most(own, 0.0F);
  const ScaledSuccess<V> success = scaled_success(own);
  const V growth = single_exp(at_most(depth * depth * 0.5F, 72.0F));
  const V missed = where_below(miss, 1e-30F, filled<V>(0), miss * (growth - success.chance));
  return {depth, success.chance + missed, missed, (1.0F - miss) * success.density};
}

template <typename V>
GANNET_FORMULA V occupancy_gain(const V& x, const V& miss, const V& step) {
  const ScaledOccupancy<V> before = scaled_occupancy(x, miss),
                           after = scaled_occupancy(x + step, miss);
  return single_log(after.chance / before.chance) -
         (after.depth - before.depth) * (after.depth + before.depth) * 0.5F;
}

// Z times the sign is normal about x, with its negative values weighed by `miss`.
template <typename V>
GANNET_FORMULA V draw_missed(const V& x, const V& miss, const UniformPair<V>& u) {
  const ScaledOccupancy<V> own = scaled_occupancy(x, miss);
  const V side =
      where_below(value_of(u.second) * own.chance - own.missed, 0.0F, filled<V>(-1), filled<V>(1));
  return side * draw_positive(side * x, u.first);
}

// Within this distance of 0, single precision serves reflect_missed().
constexpr float kReflectedOccupancy = 5;

// The opposite quantile of that distribution, from `z`.
template <typename V>
GANNET_FORMULA V reflect_missed(const V& x, const V& miss, const V& z) {
  const V tail = normal_tail(x), residual = z - x, own = normal_tail(residual);
  const V negative = where_below(x, 0.0F, 1.0F - tail, tail),
          positive = where_below(x, 0.0F, tail, 1.0F - tail);
  const V between = where_below(residual, 0.0F, own - negative, positive - own);
  const V rest = 1.0F - own, weight = at_least(miss, 1e-30F);
  const V under = where_below(z, 0.0F, miss * where_below(residual, 0.0F, own, rest),
                              miss * negative + at_least(between, 0.0F));
  const V over =
      where_below(z, 0.0F, positive - miss * between, where_below(residual, 0.0F, rest, own));
  // The mass between 0 and the new point, which has `under` above it. It is negative below 0.
  const V excess = where_below(under - over, 0.0F, positive - under, over - miss * negative);
  const V point = x + normal_point(where_below(excess, 0.0F, over / weight, negative + excess),
                                   where_below(excess, 0.0F, positive - excess / weight,
                                               at_least(under, tail * 3e-8F)));
  return where_below(excess, 0.0F, at_most(point, 0.0F), at_least(point, 0.0F));
}

}  // namespace gannet::GANNET_TARGET
