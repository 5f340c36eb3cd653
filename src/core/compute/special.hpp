#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace gannet {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = 3.14159265358979323846;
constexpr double kLogRootTwoPi = 0.91893853320467274178;

inline double logistic(double x) { return 1.0 / (1.0 + std::exp(-x)); }

// log(1 + exp(x)), without overflow.
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// log(exp(a) + exp(b)), without overflow.
inline double log_add(double a, double b) {
  if (a == -kInfinity) return b;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

inline double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); }

// For positive x: the recurrence up to 12, then the asymptotic series.
inline double digamma(double x) {
  double shift = 0;
  while (x < 12) {
    shift -= 1 / x;
    x += 1;
  }
  const double y = 1 / (x * x);
  const double series =
      1.0 / 12 - y * (1.0 / 120 - y * (1.0 / 252 - y * (1.0 / 240 - y * (1.0 / 132))));
  return shift + std::log(x) - 0.5 / x - y * series;
}

}  // namespace gannet
