// Animals that differ at random. The R tests compare the CPU's values with plain integrals.

#include <cmath>

#include "scr/closed_study.hpp"

namespace gannet::test {
namespace {

// Returns the number of the effect's coefficient.
Index add_effect(ClosedStudy& study, scr::EffectPredictor effect, double value) {
  return study.estimate(predictor_runs(study.model).effects.begin + effect, std::log(value));
}

// With SDs of next to nothing the animals are alike, and with the study's own they are not.
void check_limit(const ClosedStudy& study, const std::vector<Index>& sds) {
  const double alike = naive_log_likelihood(study.model, study.point);
  Vector point = study.point;
  CHECK(std::abs(study.cpu_value(point) - alike) > 0.01);
  for (const Index sd : sds) point[sd] = -25;
  CHECK(study.cpu_value(point) == Near{alike, 1e-8});
}

// What a field skips also moves its proposal, so its tolerance is an estimate and not a bound. The
// gradient is checked without skipping. At R's default tolerance, all paths must skip alike.
template <typename Path>
void check_field(ClosedStudy study) {
  study.model.tolerance = 0;
  check_study<Path>(study);
  study.model.tolerance = 1e-4;
  scr::Likelihood cpu = likelihood_of(study.model, {});
  const infer::Evaluation expected = gradient_at(cpu, study.point);
  CHECK(expected.value == Near{study.cpu_value(study.point), study.model.tolerance});
  Path::run([&](const Backend& backend) {
    scr::Likelihood likelihood = likelihood_of(study.model, backend);
    const infer::Evaluation found = gradient_at(likelihood, study.point);
    CHECK(found.value == Near{expected.value, 1e-10});
    check_about(found.gradient, expected.gradient, 1e-9);
  });
}

}  // namespace

TEST_CASE_TEMPLATE("effects: normal effects on the intercept and on sigma", Path, Cpu, Device) {
  ClosedStudy study(small_design(Detector::kProximity, 2, 2));
  study.model.effects = {true, true, 2};  // nine nodes
  check_limit(study,
              {add_effect(study, scr::kInterceptSd, 0.5), add_effect(study, scr::kSigmaSd, 0.2)});
  check_study<Path>(study);
}

TEST_CASE_TEMPLATE("effects: nodes that do not fit in one batch", Path, Cpu, Device) {
  ClosedStudy study(small_design(Detector::kTrap, 1, 1));
  study.model.effects = {false, true, 1.5};
  check_limit(study, {add_effect(study, scr::kSigmaSd, 0.2)});
  check_study<Path>(study, 1);
}

// Neighbouring cells share out the 64 draws, so some sums have fewer draws than a warp has lanes.
TEST_CASE_TEMPLATE("effects: a Gaussian field for each animal", Path, Cpu, Device) {
  for (const Detector detector : {Detector::kProximity, Detector::kTrap}) {
    CAPTURE(detector);
    const bool has_traps = detector == Detector::kTrap;
    ClosedStudy study(small_design(detector, has_traps ? 1 : 3, has_traps ? 2 : 1));
    study.model.effects.covariance = 0;
    add_effect(study, scr::kFieldRange, 900);
    check_limit(study, {add_effect(study, scr::kFieldSd, 0.7)});
    check_field<Path>(study);
  }
}

TEST_CASE_TEMPLATE("effects: a field and a normal effect together", Path, Cpu, Device) {
  Design design = small_design(Detector::kCount, 1, 1);
  design.cells_across = 11;
  ClosedStudy study(design);
  study.model.effects = {false, true, 2, 0, 128};
  add_effect(study, scr::kFieldRange, 900);
  check_limit(study,
              {add_effect(study, scr::kFieldSd, 0.7), add_effect(study, scr::kSigmaSd, 0.2)});
  check_field<Path>(study);
}

}  // namespace gannet::test
