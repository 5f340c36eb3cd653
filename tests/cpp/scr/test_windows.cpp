#include "compute/random.hpp"
#include "scr/checks.hpp"
#include "scr/cpu/windows.hpp"

namespace gannet::test {
namespace {

// 15 km across, so that a window is a small part of the mesh, and ends in a part of a strip.
Design plain_design(bool is_probability, Detector detector = Detector::kProximity) {
  Design design;
  design.function.is_probability = is_probability;
  design.detector = detector;
  design.sites_across = 10;
  design.cells_across = 51;
  design.density = 0.003;
  design.varied = false;
  return design;
}

double share_served(const scr::Model& model) {
  const scr::Layout layout = scr::lay_out(model.survey, model.tolerance);
  const scr::Windows windows(layout, model.function.shape, 1);
  double served = 0;
  for (Index h = 0; h < size_of(layout.arrays.histories); ++h) served += windows.serves(h) ? 1 : 0;
  return served / static_cast<double>(layout.arrays.histories.size());
}

template <typename Keep>
void keep_cells(scr::Stratum& stratum, const Keep& keep) {
  const Vector xs = std::exchange(stratum.cell_x, {});
  const Vector ys = std::exchange(stratum.cell_y, {});
  for (Index cell = 0; cell < size_of(xs); ++cell) {
    if (!keep(xs[cell], ys[cell])) continue;
    stratum.cell_x.push_back(xs[cell]);
    stratum.cell_y.push_back(ys[cell]);
  }
  stratum.surface = Matrix(size_of(stratum.cell_x), 0);
}

}  // namespace

TEST_CASE("windows: they give the likelihood of each kind of detector") {
  for (const bool is_probability : {false, true}) {
    for (const Detector detector :
         {Detector::kProximity, Detector::kCount, Detector::kTrap, Detector::kCapped}) {
      CAPTURE(is_probability);
      CAPTURE(detector);
      const Design design = plain_design(is_probability, detector);
      const scr::Model model = simulate(design);
      REQUIRE(share_served(model) > 0.5);
      check_against_naive<Cpu>(model, plausible_point(design));
    }
  }
}

TEST_CASE("windows: effort other than 1, classes and sessions") {
  for (const bool is_probability : {false, true}) {
    Design design = plain_design(is_probability);
    design.sites_across = 6;
    design.cells_across = 37;
    design.classes = 2;
    design.sessions = 3;
    scr::Model model = simulate(design);
    for (scr::DetectionRow& row : model.survey.strata[1].detections) row.saturation = 0.7;
    REQUIRE(share_served(model) > 0.5);
    check_against_naive<Cpu>(model, plausible_point(design));
  }
}

TEST_CASE("windows: a mesh may have a ragged edge, a lake and a missing column") {
  const Design design = plain_design(false);
  scr::Model model = simulate(design);
  const double missing = model.survey.strata[0].cell_x[20];
  keep_cells(model.survey.strata[0], [&](double x, double y) {
    return y < 7000 + x && y > x - 6000 && std::hypot(x - 4000, y - 5000) > 2200 && x != missing;
  });
  REQUIRE(share_served(model) == 1);
  check_against_naive<Cpu>(model, plausible_point(design));
}

TEST_CASE("windows: scattered or repeated cells, and a tolerance of 0, are left to tiles") {
  const scr::Model model = simulate(plain_design(false));
  CHECK(share_served(without_skipping(model)) == 0);
  scr::Model repeated = model;
  repeated.survey.strata[0].cell_x[1] = repeated.survey.strata[0].cell_x[0];
  CHECK(share_served(repeated) == 0);
  scr::Model scattered = model;
  RandomStream random(1, Purpose::kStart, 0, 0);
  for (double& x : scattered.survey.strata[0].cell_x) x += random.normal();
  for (double& y : scattered.survey.strata[0].cell_y) y += random.normal();
  CHECK(share_served(scattered) == 0);
}

TEST_CASE("windows: the tolerance holds from tiny to huge hazards and ranges") {
  RandomStream random(2, Purpose::kStart, 0, 0);
  for (const bool is_probability : {false, true}) {
    const Design design = plain_design(is_probability);
    scr::Model model = simulate(design);
    Cpu::run([&](const Backend& backend) {
      scr::Likelihood exact = likelihood_of(without_skipping(model), backend);
      for (const double tolerance : {1.0, 1e-8}) {
        model.tolerance = tolerance;
        scr::Likelihood windowed = likelihood_of(model, backend);
        for (int trial = 0; trial < 15; ++trial) {
          const Vector point = with(with(plausible_point(design), kSigma, 2 + 8 * random.uniform()),
                                    kIntercept, 20 * random.uniform() - 13);
          CAPTURE(point[kSigma]);
          CAPTURE(point[kIntercept]);
          const infer::Evaluation expected = gradient_at(exact, point);
          const infer::Evaluation found = gradient_at(windowed, point);
          CHECK(found.value == Near{expected.value, tolerance + 1e-13 * std::abs(expected.value)});
          if (tolerance < 1) check_about(found.gradient, expected.gradient, 1e-7);
        }
      }
    });
  }
}

}  // namespace gannet::test
