#pragma once
// Gaussian Gibbs updates, their over-relaxed form, and the Metropolis test.
//
// Over-relaxation is Adler's (1981), with the matrix splitting of Fox and Parker (2017). An update
// of x, whose precision is P = prior + data, is x + M^-1 (gradient + noise). The noise has
// covariance F = prior + noise_share * data, and M = (P + F) / 2. Every noise share keeps the
// distribution. At 1 this is a fresh draw. At 0 it reflects x in its mean where the data dominate,
// and draws afresh where the prior does.

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "compute/dense.hpp"
#include "compute/random.hpp"

namespace gannet::jsdm {

// The share of the data's precision that is in M.
inline double implicit_share(double noise_share) { return (1 + noise_share) / 2; }

inline Vector normals(Index count, RandomStream& random) {
  Vector values(count);
  random.fill_normal(values);
  return values;
}

inline void factorise_or_fail(Matrix& a, const char* subject) {
  if (factorise(a)) return;
  throw std::runtime_error(
      std::string("The update of ") + subject +
      " met a matrix that is not positive definite. Look for collinear or unscaled "
      "covariates, extreme responses, and very vague priors.");
}

inline Matrix lower_root(Matrix a, const char* subject) {
  factorise_or_fail(a, subject);
  for (Index j = 1; j < a.columns(); ++j) std::fill_n(column_of(a, j), j, 0.0);
  return a;
}

// (L L')^-1 x
inline Vector solved(const Matrix& root, Vector x) {
  solve_lower(root, x);
  solve_transposed(root, x);
  return x;
}

// From N(precision^-1 linear, precision^-1).
inline Vector draw_gaussian(Matrix precision, Vector linear, RandomStream& random,
                            const char* subject) {
  factorise_or_fail(precision, subject);
  solve_lower(precision, linear);
  Vector x = add_scaled(normals(size_of(linear), random), 1, linear);
  solve_transposed(precision, x);
  return x;
}

// A ratio that is NaN is refused.
inline bool accepts(double log_ratio, RandomStream& random) {
  return std::log(random.uniform()) < log_ratio;
}

}  // namespace gannet::jsdm
