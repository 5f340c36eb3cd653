#include "scr/checks.hpp"

namespace gannet::test {
namespace {

using scr::CountModel;
using scr::ShapeKind;

template <typename Path>
void check_each_function(Detector detector) {
  for (const ShapeKind shape : kShapes) {
    for (const bool is_probability : {false, true}) {
      if (is_probability && shape > ShapeKind::kExponential) continue;
      CAPTURE(shape);
      CAPTURE(is_probability);
      Design design;
      design.detector = detector;
      design.function = {shape, is_probability};
      check_against_naive<Path>(simulate(design), plausible_point(design));
    }
  }
}

// One cell of one hectare, 300 m and 400 m from two detectors, and one animal seen at the first.
scr::Model smallest_model() {
  scr::Model model;
  scr::Stratum& stratum = model.survey.strata.emplace_back();
  stratum.cell_x = stratum.cell_y = {0};
  stratum.surface = Matrix(1, 0);
  stratum.site_x = {300, 0};
  stratum.site_y = {0, 400};
  stratum.field_count = stratum.sum_count = model.survey.set_count = 1;
  stratum.field_hazards = {{0, 0, 0, 1}, {0, 1, 0, 1}};
  stratum.sum_parts = {{0, 0, 1}};
  stratum.exposures = stratum.totals = {0};
  stratum.detections = {{0, 0, 0, 1, 0}};
  model.populations = {{0, {{}}}};
  model.offsets = {std::log(2.0), std::log(0.8), std::log(250.0), 0, 0};
  return model;
}

}  // namespace

TEST_CASE_TEMPLATE("likelihood: the terms are textbook probabilities", Path, Cpu, Device) {
  const double near = 0.8 * std::exp(-0.72);
  const double far = 0.8 * std::exp(-1.28);
  const double seen = 1 - std::exp(-near - far);
  Path::run([&](const Backend& backend) {
    const auto check_probability = [&](const scr::Model& model, double probability) {
      scr::Likelihood likelihood = likelihood_of(model, backend);
      CHECK(value_at(likelihood, {}) == about(std::log(2 * probability) - 2 * seen, 1e-14));
    };
    scr::Model count = smallest_model();
    check_probability(count, near * std::exp(-near) * std::exp(-far));
    scr::Model binary = smallest_model();
    binary.survey.strata[0].detections[0].saturation = 1;
    check_probability(binary, (1 - std::exp(-near)) * std::exp(-far));
    scr::Model trap = smallest_model();
    trap.survey.strata[0].captures = {{0, 0, 1}};
    check_probability(trap, seen * near / (near + far));
  });
}

TEST_CASE_TEMPLATE("likelihood: binary detectors, with each function", Path, Cpu, Device) {
  check_each_function<Path>(Detector::kProximity);
}

TEST_CASE_TEMPLATE("likelihood: counts, with each function", Path, Cpu, Device) {
  check_each_function<Path>(Detector::kCount);
}

TEST_CASE_TEMPLATE("likelihood: traps, with each function", Path, Cpu, Device) {
  check_each_function<Path>(Detector::kTrap);
}

TEST_CASE_TEMPLATE("likelihood: capped detectors, with each function", Path, Cpu, Device) {
  check_each_function<Path>(Detector::kCapped);
}

TEST_CASE_TEMPLATE("likelihood: sessions and classes, with each count model", Path, Cpu, Device) {
  Design design;
  design.detector = Detector::kTrap;
  design.sessions = 3;
  design.classes = 2;
  scr::Model model = simulate(design);
  model.constant = 12.5;
  model.offsets[1] = 0.4;  // the second session's density
  for (const CountModel count_model : {CountModel::kConditional, CountModel::kRelative,
                                       CountModel::kPoisson, CountModel::kPoissonAsSecr}) {
    CAPTURE(count_model);
    model.count_model = count_model;
    check_against_naive<Path>(model, plausible_point(design));
  }
}

TEST_CASE_TEMPLATE("likelihood: meshes that end at, or just past, a tile or block", Path, Cpu,
                   Device) {
  for (const Index across : {7, 8, 9, 23, 32}) {
    CAPTURE(across);
    Design design;
    design.cells_across = across;
    design.varied = false;
    check_against_naive<Path>(simulate(design), plausible_point(design));
  }
}

TEST_CASE_TEMPLATE("likelihood: a cell centre on a detector", Path, Cpu, Device) {
  for (const ShapeKind shape : kShapes) {
    CAPTURE(shape);
    Design design;
    design.function.shape = shape;
    design.buffer = 2250;
    design.cells_across = 17;
    check_against_naive<Path>(simulate(design), plausible_point(design));
  }
}

TEST_CASE_TEMPLATE("likelihood: points far from the truth", Path, Cpu, Device) {
  for (const Detector detector : {Detector::kProximity, Detector::kTrap}) {
    Design design;
    design.detector = detector;
    const scr::Model model = simulate(design);
    const auto check_at = [&](Coefficient coefficient, double value) {
      CAPTURE(value);
      check_against_naive<Path>(model, with(plausible_point(design), coefficient, value));
    };
    check_at(kSigma, std::log(10.0));  // the probability of every recapture underflows
    check_at(kSigma, std::log(1e5));
    check_at(kIntercept, -40);
    check_at(kIntercept, 5);
    check_at(kCovariate, 2);
  }
}

TEST_CASE_TEMPLATE("likelihood: the derived abundances", Path, Cpu, Device) {
  Design design;
  design.sessions = 2;
  design.classes = 2;
  scr::Model model = simulate(design);
  const Vector point = plausible_point(design);
  NaiveStratum first(model, 0, point);
  NaiveStratum second(model, 1, point);
  Path::run([&](const Backend& backend) {
    model.count_model = CountModel::kPoisson;
    scr::Likelihood full = likelihood_of(model, backend);
    check_about(gradient_at(full, point).derived,
                {first.abundance(), second.abundance(), first.abundance() - first.expected_seen(),
                 second.abundance() - second.expected_seen()},
                1e-9);
    model.count_model = CountModel::kConditional;
    scr::Likelihood conditional = likelihood_of(model, backend);
    const auto count = static_cast<double>(model.populations[0].animals.size());
    CHECK(gradient_at(conditional, point).derived[0] ==
          about(count * first.abundance() / first.harmonic_expected_seen(), 1e-9));
  });
}

}  // namespace gannet::test
