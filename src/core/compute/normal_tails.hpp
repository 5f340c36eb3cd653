#pragma once
// The normal's distribution function and its inverse, in logs, for a pack or a GPU thread. Include
// after simd/words.hpp or device/words.cuh.

#include "compute/special_lanes.hpp"

namespace gannet::GANNET_TARGET {

// The upper tail over the density, within 4e-15 for x of 0 or more. It is the Chebyshev interpolant
// of (x + 5) times that ratio, in (x - 5) / (x + 5).
template <typename V>
GANNET_FORMULA V mills_ratio(const V& x) {
  const V inverse = 1.0 / (x + 5.0);
  return inverse *
         polynomial(1.0 - 10.0 * inverse, 1.9280810471531569, -1.6678665951889633, 1.24154706157412,
                    -0.7859110755462535, 0.41364471572235439, -0.17325473409442377,
                    0.052125502574893783, -0.0075032827360796894, -0.0019999632840926517,
                    0.0013658586160588324, -0.00014882689912807835, -0.00012473352958359386,
                    4.1796484393259449e-05, 9.9694848920961482e-06, -6.9105780099221196e-06,
                    -8.2750950497256776e-07, 1.0509750063647516e-06, 8.7749274371162745e-08,
                    -1.4274548448156566e-07, -1.1598094715736806e-08, 1.2311538739595562e-08,
                    1.0639269021339714e-09);
}

template <typename V>
GANNET_OUTLINED V normal_below(const V& x) {
  const V tail = mills_ratio(magnitude(x)) * exp(-0.5 * x * x - kLogRootTwoPi);
  return where_below(x, 0.0, tail, 1.0 - tail);
}

template <typename V>
GANNET_OUTLINED V log_normal_below(const V& x) {
  const V ratio = mills_ratio(magnitude(x));
  const V log_density = -0.5 * x * x - kLogRootTwoPi;
  const V tail = ratio * exp(log_density);
  const V rest = 1.0 - tail;
  // Above 0 this is log1p(-tail), which restores what rounding took from `rest`.
  return log(where_below(x, 0.0, ratio, rest)) +
         where_below(x, 0.0, log_density, ((1.0 - rest) - tail) / rest);
}

// The inverse of that. Two of Halley's steps in the smaller tail refine Hastings' approximation
// (Abramowitz and Stegun, 26.2.23).
template <typename V>
GANNET_OUTLINED V normal_quantile_of_log(const V& log_chance) {
  constexpr double kLogHalf = -0.69314718055994531;
  const V target =
      at_least(where_below(log_chance, kLogHalf, log_chance, log(-expm1(log_chance))), -1e100);
  const V s = sqrt(-2.0 * target);
  V x = s - polynomial(s, 2.515517, 0.802853, 0.010328) /
                polynomial(s, 1.0, 1.432788, 0.189269, 0.001308);
  for (int i = 0; i < 2; ++i) {
    const V ratio = mills_ratio(x);
    const V gap = log(ratio) - 0.5 * x * x - kLogRootTwoPi - target;
    x = x + gap * ratio / at_least(1.0 + 0.5 * gap * (1.0 - x * ratio), 0.5);
  }
  return where_below(log_chance, kLogHalf, -x, x);
}

}  // namespace gannet::GANNET_TARGET
