#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "compute/view.hpp"

namespace gannet {

// Guards the core against a specification that was edited or damaged on its way here.
inline void require(bool condition, const char* what) {
  if (!condition) {
    throw std::invalid_argument(std::string("The model is damaged (") + what +
                                "). Build it again.");
  }
}

inline bool in_range(Index i, Index size) { return i >= 0 && i < size; }

inline bool all_finite(const double* values, Index count) {
  return std::all_of(values, values + count, [](double x) { return std::isfinite(x); });
}

inline bool all_finite(const std::vector<double>& values) {
  return all_finite(values.data(), size_of(values));
}

}  // namespace gannet
