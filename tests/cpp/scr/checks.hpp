#pragma once

#include <array>

#include "scr/naive.hpp"
#include "scr/simulation.hpp"
#include "scr/terms/terms.hpp"
#include "support/backends.hpp"
#include "support/differences.hpp"

namespace gannet::test {

inline constexpr std::array kShapes{
    scr::ShapeKind::kHalfNormal, scr::ShapeKind::kHazardRate,      scr::ShapeKind::kExponential,
    scr::ShapeKind::kAnnular,    scr::ShapeKind::kCumulativeGamma, scr::ShapeKind::kVariablePower};

inline scr::Likelihood likelihood_of(const scr::Model& model, const Backend& backend) {
  static Monitor silent;
  return make_likelihood(model, backend, silent);
}

inline scr::Model without_skipping(scr::Model model) {
  model.tolerance = 0;
  return model;
}

inline Vector with(Vector point, Index coefficient, double value) {
  point[coefficient] = value;
  return point;
}

// Checks the value against `expected`, and the gradient against differences on the CPU. Those are
// taken without skipping, which would add steps to the function.
template <typename Path>
void check_likelihood(const scr::Model& model, const Vector& point, double expected,
                      double width = 2e-4) {
  scr::Likelihood smooth =
      likelihood_of(without_skipping(model), {false, 1, instruction_set_named("auto")});
  const Vector gradient =
      numerical_gradient([&](const Vector& x) { return value_at(smooth, x); }, point, width);
  Path::run([&](const Backend& backend) {
    scr::Likelihood likelihood = likelihood_of(model, backend);
    const infer::Evaluation result = gradient_at(likelihood, point);
    CHECK(result.value == Near{expected, model.tolerance + 1e-13 * std::abs(expected)});
    CHECK(value_at(likelihood, point) == result.value);
    check_about(result.gradient, gradient, 1e-6);
  });
}

template <typename Path>
void check_against_naive(const scr::Model& model, const Vector& point) {
  check_likelihood<Path>(model, point, naive_log_likelihood(model, point));
}

}  // namespace gannet::test
