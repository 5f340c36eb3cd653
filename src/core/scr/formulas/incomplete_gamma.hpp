#pragma once
// The upper regularised incomplete gamma function Q(a, x) and its derivatives, for one shape a.

#include "scr/formulas/series.hpp"

namespace gannet::scr::GANNET_TARGET {

constexpr int kMostGammaTerms = 5000;  // about 8 sqrt(a) are needed

template <typename V>
struct Dual {
  V value, derivative;  // by a
};

// The sum over n >= 0 of x^n / (a (a + 1) ... (a + n)).
template <typename V>
GANNET_FORMULA Dual<V> lower_gamma_series(double a, const V& x) {
  double harmonic = 1 / a;
  V term = splat<V>(harmonic);
  Dual<V> sum{term, term * -harmonic};
  for (int n = 1; n < kMostGammaTerms && !all_below(term * a, 1e-17); ++n) {
    const double step = 1 / (a + n);
    harmonic += step;
    term = term * (x * step);
    sum = {sum.value + term, sum.derivative - term * harmonic};
  }
  return sum;
}

// Legendre's continued fraction by Lentz's method, with the derivative of its logarithm.
template <typename V>
GANNET_FORMULA Dual<V> upper_gamma_fraction(double a, const V& x) {
  V b = x + (1 - a);
  Dual<V> inverse_c{splat<V>(0), splat<V>(0)};
  Dual<V> d{1.0 / b, 1.0 / (b * b)};
  Dual<V> fraction{d.value, d.value};
  for (int i = 1; i < kMostGammaTerms; ++i) {
    const double n = i;
    const double numerator = n * (a - n);
    b = b + 2.0;
    const V c = b + inverse_c.value * numerator;
    const V c_derivative = inverse_c.value * n + inverse_c.derivative * numerator - 1.0;
    const V divisor_derivative = d.value * n + d.derivative * numerator - 1.0;
    d.value = 1.0 / (b + d.value * numerator);
    d.derivative = -divisor_derivative * d.value * d.value;
    inverse_c.value = 1.0 / c;
    inverse_c.derivative = -c_derivative * inverse_c.value * inverse_c.value;
    const V factor = c * d.value;
    const V change = c_derivative * inverse_c.value - divisor_derivative * d.value;
    fraction = {fraction.value * factor, fraction.derivative + change};
    // At a whole-number shape the value settles before its derivative does.
    if (all_below(magnitude(factor - 1.0) + magnitude(change), 2e-15)) break;
  }
  return fraction;
}

template <typename V>
struct UpperGamma {
  V log_value;
  V by_log_x, by_a;  // derivatives of log Q
};

template <typename V>
GANNET_OUTLINED UpperGamma<V> upper_gamma(double a, double log_gamma, double digamma, V x) {
  x = at_least(x, 1e-300);
  const double border = a + 3;
  const V log_x = log_in_full(x);
  const V log_prefix = log_x * a - x - log_gamma;
  const V prefix_derivative = log_x - digamma;
  UpperGamma<V> far{splat<V>(0), splat<V>(0), splat<V>(0)};
  if (!all_below(x, border)) {
    const Dual<V> fraction = upper_gamma_fraction(a, at_least(x, border));
    far = {log_prefix + log_in_full(fraction.value), -1.0 / fraction.value,
           prefix_derivative + fraction.derivative};
    if (all_below(-x, -border)) return far;
  }
  const Dual<V> series = lower_gamma_series(a, at_most(x, border));
  const V prefix = exp(log_prefix);
  const V q = at_least(1.0 - prefix * series.value, kTiny);
  const V share = -prefix / q;
  return {where_below(x, border, log_in_full(q), far.log_value),
          where_below(x, border, share, far.by_log_x),
          where_below(x, border, share * (series.value * prefix_derivative + series.derivative),
                      far.by_a)};
}

}  // namespace gannet::scr::GANNET_TARGET
