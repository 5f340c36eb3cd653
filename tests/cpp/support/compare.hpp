#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "compute/matrix.hpp"
#include "compute/special.hpp"

namespace gannet::test {

// Equals any number within `tolerance` of `value`, as in CHECK(x == Near{1, 1e-9}).
struct Near {
  double value, tolerance;
};

// Relative for values above 1, and absolute below.
inline Near about(double value, double tolerance) {
  return {value, tolerance * std::max(1.0, std::abs(value))};
}

inline bool operator==(double x, Near near) { return std::abs(x - near.value) <= near.tolerance; }

// NOLINTNEXTLINE(readability-identifier-naming): doctest looks for this name
inline doctest::String toString(Near near) {
  std::ostringstream text;
  text << std::setprecision(17) << near.value << " +- " << std::setprecision(3) << near.tolerance;
  return text.str().c_str();
}

inline void check_about(const Vector& actual, const Vector& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (Index i = 0; i < size_of(actual); ++i) {
    CAPTURE(i);
    CHECK(actual[i] == about(expected[i], tolerance));
  }
}

inline Vector entries_of(const Matrix& a) { return {a.data(), a.data() + a.rows() * a.columns()}; }

inline void check_about(const Matrix& actual, const Matrix& expected, double tolerance) {
  REQUIRE(actual.rows() == expected.rows());
  check_about(entries_of(actual), entries_of(expected), tolerance);
}

inline Matrix matrix_of(const std::vector<Vector>& rows) {
  Matrix out(size_of(rows), size_of(rows[0]));
  for (Index i = 0; i < out.rows(); ++i) {
    for (Index j = 0; j < out.columns(); ++j) out(i, j) = rows[i][j];
  }
  return out;
}

}  // namespace gannet::test
