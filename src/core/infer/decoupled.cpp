#include "infer/decoupled.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/require.hpp"

namespace gannet::infer {

Decoupled::Decoupled(LogDensity& inner, CoefficientSummary summary)
    : inner_(inner), summary_(std::move(summary)), coefficients_(size_of(summary_.linear)) {
  require(coefficients_ <= inner_.dimension() && summary_.precision.rows() == coefficients_ &&
              summary_.precision.columns() == coefficients_ &&
              size_of(summary_.spreads) == coefficients_,
          "size of the random effects");
  for (const Index spread : summary_.spreads) {
    require(spread < 0 || (spread >= coefficients_ && spread < inner_.dimension()), "a spread");
  }
}

std::optional<Decoupled::Conditional> Decoupled::conditional_at(const Vector& point) const {
  Matrix precision = summary_.precision;
  for (Index i = 0; i < coefficients_; ++i) {
    if (summary_.spreads[i] >= 0) precision(i, i) += std::exp(-2 * point[summary_.spreads[i]]);
  }
  const std::optional<Matrix> factor = cholesky(precision);
  if (!factor) return std::nullopt;
  Matrix inverse = invert_lower_triangular(*factor);
  Vector mean = multiply_transposed(inverse, multiply(inverse, summary_.linear));
  return Conditional{std::move(inverse), std::move(mean),
                     Vector(point.begin(), point.begin() + coefficients_)};
}

// With P = L L' and M = inv(L) dP inv(L)', the factor moves by L times the lower triangle of M with
// its diagonal halved. One coefficient's share of dP is -2 / sd^2 on the diagonal, so its M is that
// multiple of c c', where c is its column of inv(L).
Vector Decoupled::chain_rule(const Conditional& conditional, const Vector& point,
                             Vector gradient) const {
  const Matrix& inverse = conditional.inverse_factor;
  const Vector z_adjoint =
      multiply(inverse, Vector(gradient.begin(), gradient.begin() + coefficients_));
  for (Index j = 0; j < coefficients_; ++j) {
    const Index spread = summary_.spreads[j];
    if (spread < 0) continue;
    double along = 0;  // the sum of c * z_adjoint so far
    double moved = 0;
    for (Index i = j; i < coefficients_; ++i) {
      const double c = inverse(i, j);
      moved += conditional.z[i] * c * (along + 0.5 * c * z_adjoint[i]) + 0.5 * c * c;
      along += c * z_adjoint[i];
    }
    gradient[spread] += 2 * std::exp(-2 * point[spread]) * (moved + along * conditional.mean[j]);
  }
  std::copy(z_adjoint.begin(), z_adjoint.end(), gradient.begin());
  return gradient;
}

std::vector<Evaluation> Decoupled::evaluate(const std::vector<Vector>& points, Need need) {
  std::vector<std::optional<Conditional>> conditionals;
  std::vector<Vector> mapped = points;
  for (Vector& point : mapped) {
    const std::optional<Conditional>& conditional =
        conditionals.emplace_back(conditional_at(point));
    if (!conditional) continue;
    const Vector b = add_scaled(conditional->mean, 1,
                                multiply_transposed(conditional->inverse_factor, conditional->z));
    std::copy(b.begin(), b.end(), point.begin());
  }
  std::vector<Evaluation> results = inner_.evaluate(mapped, need);
  for (Index i = 0; i < size_of(points); ++i) {
    Evaluation& result = results[i];
    const std::optional<Conditional>& conditional = conditionals[i];
    if (!conditional || !result.possible()) {
      result = {};
      continue;
    }
    for (Index j = 0; j < coefficients_; ++j) {
      result.value += std::log(conditional->inverse_factor(j, j));
    }
    if (need == Need::kGradient) {
      result.gradient = chain_rule(*conditional, points[i], std::move(result.gradient));
    }
  }
  return results;
}

}  // namespace gannet::infer
