#include "scr/detection.hpp"

#include "scr/checks.hpp"

namespace gannet::test {
namespace {

using scr::SetPredictors;
using scr::ShapeKind;

constexpr double kSigmaMetres = 80;

double shape_for(ShapeKind kind) {
  return kind == ShapeKind::kAnnular ? 150 : kind == ShapeKind::kHazardRate ? 6 : 2.5;
}

SetPredictors predictors_for(ShapeKind kind) {
  return {std::log(3.0), std::log(kSigmaMetres), std::log(shape_for(kind))};
}

scr::DetectionSet set_of(const scr::DetectionFunction& function, SetPredictors predictors) {
  return make_set(function, predictors).value_or(scr::DetectionSet{});
}

// The falloff's integral over the line or the plane, by the trapezium rule in log distance.
double integral_of(ShapeKind kind, int dimensions) {
  double sum = 0;
  for (int i = -4000; i < 1500; ++i) {
    const double d = std::exp(i * 0.01);
    sum += 0.01 * d * (dimensions == 2 ? 2 * kPi * d : 2) *
           std::exp(log_falloff(kind, kSigmaMetres, shape_for(kind), d));
  }
  return sum;
}

// A history of one detection and no exposure in one cell, whose log sum is its log hazard.
scr::Layout lone_pair(double distance) {
  scr::Stratum stratum;
  stratum.cell_x = stratum.cell_y = stratum.site_y = {0};
  stratum.site_x = {distance};
  stratum.surface = Matrix(1, 0);
  stratum.sum_count = 1;
  stratum.exposures = {0};
  stratum.detections = {{0, 0, 0, 1, 0}};
  return scr::lay_out({{stratum}, 1}, 0);
}

struct GammaCase {
  double shape, distance;
  double log_falloff;  // R's pgamma(distance * shape, shape, lower.tail = FALSE, log.p = TRUE)
};

const std::vector<GammaCase> kGammaCases{{0.05, 1e-06, -0.5855691272220719},
                                         {0.05, 0.9, -2.102198807698796},
                                         {0.05, 4, -2.800314986368596},
                                         {0.05, 300, -20.5995743867326},
                                         {1, 1e-06, -1.000000000000001e-06},
                                         {1, 0.9, -0.9000000000000001},
                                         {1, 4, -4},
                                         {1, 300, -300},
                                         {3, 1e-06, -4.49998987501216e-18},
                                         {3, 0.9, -0.7059801903741596},
                                         {3, 4, -7.557348743509684},
                                         {3, 300, -887.086135433515},
                                         {40, 0.5, -5.320344039039752e-05},
                                         {40, 0.99, -0.6846638523832618},
                                         {40, 1.08, -1.228546661636126},
                                         {40, 3, -39.53226333810306},
                                         {3000, 0.5, -3.272008147210143e-254},
                                         {3000, 0.99, -0.3472958944889283},
                                         {3000, 1.08, -11.56339592325577},
                                         {3000, 3, -2709.778681156561}};

}  // namespace

TEST_CASE("detection: in a search, the hazard integrates to the intercept") {
  for (const ShapeKind kind : kShapes) {
    for (const scr::DetectorType& detector : {scr::kPolygon, scr::kTransect}) {
      CAPTURE(kind);
      CAPTURE(detector.dimensions);
      const scr::DetectionFunction function{kind, false, detector};
      const SetPredictors at = predictors_for(kind);
      CHECK(set_of(function, at).intercept * integral_of(kind, detector.dimensions) ==
            about(3, 1e-10));

      const SetPredictors derivatives = set_predictor_gradient(function, at, {1});
      const auto log_intercept = [&](const Vector& x) {
        return set_of(function, {x[0], x[1], x[2]}).log_intercept;
      };
      check_about({derivatives.intercept, derivatives.sigma, derivatives.shape},
                  numerical_gradient(log_intercept, {at.intercept, at.sigma, at.shape}), 1e-9);
    }
  }
}

TEST_CASE("detection: extreme values and tails that do not integrate give no set") {
  CHECK(!scr::make_set({}, {0, 1000, 0}));
  CHECK(!scr::make_set({}, {std::nan(""), 0, 0}));
  CHECK(!scr::make_set({ShapeKind::kHazardRate, false, scr::kPolygon}, {0, 0, std::log(1.5)}));
}

TEST_CASE("detection: the hazard at the reach is negligible, and a tenth as far is not") {
  for (const ShapeKind kind : kShapes) {
    for (const double negligible : {1e-3, 1e-14}) {
      CAPTURE(kind);
      scr::DetectionSet set = set_of({kind}, predictors_for(kind));
      limit_reach(set, kind, negligible);
      const auto hazard = [&](double distance) {
        return 3 * std::exp(log_falloff(kind, kSigmaMetres, shape_for(kind), distance));
      };
      CHECK(hazard(std::sqrt(set.squared_reach)) < negligible * (1 + 1e-9));
      CHECK(hazard(std::sqrt(set.squared_reach) / 10) > negligible);
    }
  }
}

TEST_CASE_TEMPLATE("detection: the cumulative gamma is R's, at any shape", Path, Cpu, Device) {
  for (const GammaCase& c : kGammaCases) {
    CAPTURE(c.shape);
    CAPTURE(c.distance);
    const scr::Layout layout = lone_pair(c.distance);
    Path::run([&](const Backend& backend) {
      Monitor monitor;
      const auto integrator =
          make_integrator(layout, ShapeKind::kCumulativeGamma, backend, monitor);
      std::vector<scr::Parameters> batch(1);  // differentiate() reads it again
      const auto log_hazard = [&](const Vector& x) {
        batch[0].sets = {set_of({ShapeKind::kCumulativeGamma}, {0, x[0], x[1]})};
        return integrator->integrate(batch)[0].log_sums[0];
      };
      const Vector point{0, std::log(c.shape)};
      const Vector expected = numerical_gradient(log_hazard, point, 2e-4);
      CHECK(log_hazard(point) == about(c.log_falloff, 1e-11));
      const scr::SetGradient derivatives = integrator->differentiate({{{1}, {}}})[0].sets[0];
      check_about({derivatives.sigma, derivatives.shape}, expected, 1e-7);
    });
  }
}

}  // namespace gannet::test
