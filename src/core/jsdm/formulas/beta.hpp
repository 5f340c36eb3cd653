#pragma once
// The beta density of a share y, with mean Phi(link) and a precision. The sweep takes it in single
// precision and prediction in double, so `Math` names the functions.

#include "compute/polynomial.hpp"

namespace gannet::GANNET_TARGET {

struct SingleMath {
  template <typename V>
  static GANNET_FORMULA V log_of(const V& x) {
    return single_log(x);
  }
  template <typename V>
  static GANNET_FORMULA V root_of(const V& x) {
    return single_sqrt(x);
  }
};

struct DoubleMath {
  template <typename V>
  static GANNET_FORMULA V log_of(const V& x) {
    return log(x);
  }
  template <typename V>
  static GANNET_FORMULA V root_of(const V& x) {
    return sqrt(x);
  }
};

// The two shapes, and the derivative of the first by the link.
template <typename V>
struct BetaShapes {
  V precision, first, second, slope;
};

// From the smaller of the mean and its complement, and the normal's density at the link.
template <typename V>
GANNET_FORMULA BetaShapes<V> beta_shapes(const V& link, const V& tail, const V& density,
                                         const V& precision) {
  const V small = at_least(tail * precision, 1e-30F), large = (1.0F - tail) * precision;
  return {precision, where_below(link, 0.0F, small, large), where_below(link, 0.0F, large, small),
          density * precision};
}

// lgamma(t) less Stirling's approximation, from 1 / t, for t of 1 or more. It is good to 2e-7.
template <typename V>
GANNET_FORMULA V stirling_error(const V& u) {
  return u * polynomial(u, 0.0833278237F, 7.93214521e-05F, -0.00317100233F, 0.000879126067F,
                        -5.36425497e-05F);
}

// log(t) - digamma(t), likewise, to 2e-6.
template <typename V>
GANNET_FORMULA V digamma_shortfall(const V& u) {
  return u * polynomial(u, 0.499980674F, 0.0835591378F, -0.000745014428F, -0.00800630063F,
                        0.00242828846F);
}

// The log density, less lgamma(p) - p log p + p + 2 - log(2 pi y (1 - y)) for the precision p. No
// large terms cancel in what is left.
template <typename Math, typename V>
GANNET_FORMULA V beta_kernel(const V& y, const BetaShapes<V>& shapes) {
  const V u = 1.0F / (shapes.first + 1.0F), v = 1.0F / (shapes.second + 1.0F);
  return shapes.first * Math::log_of(y * shapes.precision * u) +
         shapes.second * Math::log_of((1.0F - y) * shapes.precision * v) +
         Math::log_of(shapes.first * shapes.second * Math::root_of(u * v)) - stirling_error(u) -
         stirling_error(v);
}

// Its derivative by the link, and minus its second, which is approximate.
template <typename V>
struct BetaSlopes {
  V derivative, curvature;
};

template <typename Math, typename V>
GANNET_FORMULA BetaSlopes<V> beta_slopes(const V& y, const V& link, const BetaShapes<V>& shapes) {
  const V u = 1.0F / (shapes.first + 1.0F), v = 1.0F / (shapes.second + 1.0F);
  const V up = shapes.slope / shapes.first, down = shapes.slope / shapes.second;
  const V derivative = shapes.slope * (Math::log_of(y * u / ((1.0F - y) * v)) +
                                       digamma_shortfall(u) - digamma_shortfall(v)) +
                       up - down;
  const V trigammas = u * (u * 0.6F + 1.0F) + v * (v * 0.6F + 1.0F);
  return {derivative, at_least(shapes.slope * shapes.slope * trigammas + up * up + down * down +
                                   link * derivative,
                               0.0F)};
}

}  // namespace gannet::GANNET_TARGET
