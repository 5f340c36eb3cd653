#pragma once
// A small closed survey, to which a test adds the parts of another model.

#include "scr/checks.hpp"

namespace gannet::test {

// The first session's mesh has two blocks, and the second's ends in mid-block.
inline Design small_design(Detector detector, Index sessions, Index classes) {
  Design design;
  design.detector = detector;
  design.sessions = sessions;
  design.classes = classes;
  design.sites_across = 3;
  design.cells_across = 23;
  design.buffer = 1500;
  design.occasions = 3;
  return design;
}

struct ClosedStudy {
  explicit ClosedStudy(const Design& design)
      : model(simulate(design)), point(plausible_point(design)) {}

  // Adds a coefficient to a linear predictor.
  void use(Index predictor, Index coefficient) {
    model.offsets.resize(predictor_runs(model).selection.end);
    model.design.push_back({predictor, coefficient, 1});
  }

  // Gives a linear predictor a coefficient of its own, and returns that one's number.
  Index estimate(Index predictor, double value) {
    point.push_back(value);
    use(predictor, model.coefficient_count);
    return model.coefficient_count++;
  }

  double cpu_value(const Vector& at) const {
    scr::Likelihood likelihood = likelihood_of(without_skipping(model), {});
    return value_at(likelihood, at);
  }

  scr::Model model;
  Vector point;
};

// Checks the value and gradient against the CPU's without skipping, and the gradient against
// differences. The point comes last in a batch, after another point and an impossible one.
template <typename Path>
void check_study(const ClosedStudy& study, Index batch_bytes = Backend{}.batch_bytes) {
  const Vector& point = study.point;
  scr::Likelihood smooth =
      likelihood_of(without_skipping(study.model), {false, 1, instruction_set_named("auto")});
  const infer::Evaluation expected = gradient_at(smooth, point);
  REQUIRE(expected.possible());
  for (Index j = kCoefficients; j < size_of(point); ++j) {
    CHECK_MESSAGE(std::abs(expected.gradient[j]) > 1e-3, "added coefficient ", j, " does nothing");
  }
  const Vector differences =
      numerical_gradient([&](const Vector& x) { return value_at(smooth, x); }, point, 2e-4);
  const std::vector<Vector> batch{add_scaled(point, 0.01, point), with(point, kIntercept, 1e5),
                                  point};
  Path::run([&](Backend backend) {
    backend.batch_bytes = batch_bytes;
    scr::Likelihood likelihood = likelihood_of(study.model, backend);
    const auto results = likelihood.evaluate(batch, infer::Need::kGradient);
    CHECK(results[0].possible());
    CHECK_FALSE(results[1].possible());
    CHECK(results[2].value == Near{expected.value, study.model.tolerance + 1e-10});
    CHECK(value_at(likelihood, point) == results[2].value);
    check_about(results[2].gradient, expected.gradient, 1e-6);
    check_about(results[2].gradient, differences, 1e-6);
  });
}

}  // namespace gannet::test
