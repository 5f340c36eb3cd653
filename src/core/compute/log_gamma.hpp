#pragma once

#include "compute/special.hpp"

namespace gannet {

// For positive x. std::lgamma() writes the sign to a global variable, on which threads would race.
inline double log_gamma(double x) {
  if (x < 150) return std::log(std::tgamma(x));
  const double y = 1 / (x * x);
  return (x - 0.5) * std::log(x) - x + kLogRootTwoPi + (1.0 / 12 - y * (1.0 / 360 - y / 1260)) / x;
}

}  // namespace gannet
