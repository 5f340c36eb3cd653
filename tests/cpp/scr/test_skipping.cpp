#include "scr/checks.hpp"

namespace gannet::test {
namespace {

// 17 km across, so that most pairs are far even for the heavier tails.
Design wide_design(scr::ShapeKind shape, Detector detector) {
  Design design;
  design.function.shape = shape;
  design.detector = detector;
  design.sites_across = 12;
  design.cells_across = 50;
  design.density = 0.003;
  return design;
}

double error_of(scr::Model model, const Vector& point, double tolerance, const Backend& backend) {
  scr::Likelihood exact = likelihood_of(without_skipping(model), backend);
  model.tolerance = tolerance;
  scr::Likelihood skipping = likelihood_of(model, backend);
  return std::abs(value_at(skipping, point) - value_at(exact, point));
}

}  // namespace

TEST_CASE_TEMPLATE("skipping: the error is within the tolerance", Path, Cpu, Device) {
  for (const scr::ShapeKind shape : kShapes) {
    for (const Detector detector : {Detector::kProximity, Detector::kTrap}) {
      CAPTURE(shape);
      CAPTURE(detector);
      const Design design = wide_design(shape, detector);
      const scr::Model model = simulate(design);
      const Vector point = with(plausible_point(design), kShape,
                                std::log(shape == scr::ShapeKind::kAnnular ? 1500 : 7));
      Path::run([&](const Backend& backend) {
        const double loose = error_of(model, point, 0.1, backend);
        CHECK(loose > 0);  // or nothing was skipped
        CHECK(loose < 0.1);
        CHECK(error_of(model, point, 1e-6, backend) < 1e-6);
      });
    }
  }
}

TEST_CASE_TEMPLATE("skipping: the bound holds where the first reach is too short", Path, Cpu,
                   Device) {
  const Design design = wide_design(scr::ShapeKind::kHalfNormal, Detector::kProximity);
  const scr::Model model = simulate(design);
  Path::run([&](const Backend& backend) {
    // Either makes the few animals seen a tiny share of all, so small hazards matter.
    CHECK(error_of(model, with(plausible_point(design), kDensity, 8), 1e-3, backend) < 1e-3);
    scr::Model conditional = model;
    conditional.count_model = scr::CountModel::kConditional;
    CHECK(error_of(conditional, with(plausible_point(design), kIntercept, -20), 1e-3, backend) <
          1e-3);
  });
}

TEST_CASE_TEMPLATE("skipping: a recapture across the whole survey is kept", Path, Cpu, Device) {
  Design design = wide_design(scr::ShapeKind::kHalfNormal, Detector::kCount);
  design.varied = false;
  scr::Model model = simulate(design);
  model.survey.strata[0].detections.push_back({0, 0, 0, 1, 0});
  model.survey.strata[0].detections.push_back({0, 143, 0, 1, 0});
  check_against_naive<Path>(model, with(plausible_point(design), kSigma, std::log(150.0)));
}

TEST_CASE_TEMPLATE("skipping: a far cell of great density is kept", Path, Cpu, Device) {
  const Design design = wide_design(scr::ShapeKind::kExponential, Detector::kProximity);
  scr::Model model = simulate(design);
  model.count_model = scr::CountModel::kConditional;
  model.survey.strata[0].surface(0, 0) = 40;
  check_against_naive<Path>(model, with(plausible_point(design), kCovariate, 0.5));
}

}  // namespace gannet::test
