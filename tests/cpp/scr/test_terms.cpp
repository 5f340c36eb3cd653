// Terms that the core does not know, added to its likelihood from outside.

#include "scr/checks.hpp"

namespace gannet::test {
namespace {

struct Fix {
  double x, y;
};

// One collared animal's locations, near the middle of the simulated mesh.
const std::vector<Fix> kFixes{{5004700, 5005100}, {5005300, 5004600}, {5005500, 5005450}};

// Independent telemetry: log sum(pi(x) prod f(fix | x)), for the density pi of centres and a
// bivariate normal f. Both sums over x are histories: one of the fixes, and one of nothing.
class Telemetry final : public scr::MeshTerm {
 public:
  Telemetry(const scr::Model& model, const Backend& backend, Monitor& monitor)
      : MeshTerm(model, lay_out(survey_of(model), 0), backend, monitor) {}

 private:
  static scr::Survey survey_of(const scr::Model& model) {
    scr::Stratum stratum = model.survey.strata[0].without_tables();
    stratum.exposures = {0, 0};
    for (const Fix& fix : kFixes) {
      stratum.detections.push_back({0, size_of(stratum.site_x), 0, 1, 0});
      stratum.site_x.push_back(fix.x);
      stratum.site_y.push_back(fix.y);
    }
    return {{stratum}, model.survey.set_count, model.survey.surface_count};
  }

  // f is the hazard over lambda0 * 2 pi sigma^2.
  void combine(const Vector& predictors, const scr::Integrals& integrals,
               scr::MeshValue& out) const override {
    const auto fixes = static_cast<double>(kFixes.size());
    const Index with_fixes = layout().merged[0][0];
    const Index without = layout().merged[0][1];
    const Index intercept = runs().intercept.begin;
    const Index sigma = runs().sigma.begin;
    out.value = integrals.log_sums[with_fixes] - integrals.log_sums[without] -
                fixes * (predictors[intercept] + std::log(2 * kPi) + 2 * predictors[sigma]);
    out.adjoints.log_sums[with_fixes] = 1;
    out.adjoints.log_sums[without] = -1;
    out.gradient[intercept] = -fixes;
    out.gradient[sigma] = -2 * fixes;
  }
};

double naive_telemetry(const scr::Stratum& mesh, const Vector& point) {
  const double variance = std::exp(2 * point[kSigma]);
  double mass = 0;
  double sum = 0;
  for (Index cell = 0; cell < size_of(mesh.cell_x); ++cell) {
    double product = std::exp(point[kCovariate] * mesh.surface(cell, 0));
    mass += product;
    for (const Fix& fix : kFixes) {
      const double distance = std::hypot(fix.x - mesh.cell_x[cell], fix.y - mesh.cell_y[cell]);
      product *= std::exp(-distance * distance / (2 * variance)) / (2 * kPi * variance);
    }
    sum += product;
  }
  return std::log(sum / mass);
}

// log(1 - D), which needs no mesh, takes two points at most, and rules out a density over 1.
class Ceiling final : public scr::Term {
 public:
  Index capacity() const override { return 2; }

  std::vector<scr::TermValue> evaluate(const std::vector<Vector>& batch,
                                       infer::Need /*need*/) override {
    CHECK(size_of(batch) <= capacity());
    std::vector<scr::TermValue> out;
    for (const Vector& predictors : batch) {
      const double density = std::exp(predictors[0]);
      out.push_back(
          {std::log1p(-density), with(Vector(predictors.size()), 0, density / (density - 1)), {}});
    }
    return out;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("terms: telemetry adds its value and its exact gradient", Path, Cpu, Device) {
  const scr::Model model = simulate({});
  const Vector point = plausible_point({});
  const auto naive = [&](const Vector& x) {
    return naive_log_likelihood(model, x) + naive_telemetry(model.survey.strata[0], x);
  };
  const Vector gradient = numerical_gradient(naive, point);
  Path::run([&](const Backend& backend) {
    Monitor monitor;
    scr::Likelihood likelihood = make_likelihood(model, backend, monitor);
    const Vector abundances = gradient_at(likelihood, point).derived;
    likelihood.add(std::make_unique<Telemetry>(likelihood.model(), backend, monitor));
    const infer::Evaluation result = gradient_at(likelihood, point);
    CHECK(result.value == Near{naive(point), model.tolerance});
    check_about(result.gradient, gradient, 1e-6);
    CHECK(result.derived == abundances);
  });
}

TEST_CASE("terms: any one can limit the batch, and rule out a point") {
  const scr::Model model = simulate({});
  const Vector point = plausible_point({});
  scr::Likelihood likelihood = likelihood_of(model, {});
  likelihood.add(std::make_unique<Ceiling>());
  const auto results =
      likelihood.evaluate({point, with(point, kDensity, 0.1), point}, infer::Need::kGradient);
  CHECK(results[0].value ==
        Near{naive_log_likelihood(model, point) + std::log1p(-Design{}.density), model.tolerance});
  CHECK_FALSE(results[1].possible());
  CHECK(results[2].gradient == results[0].gradient);
  check_gradient(likelihood, point, 1e-6);
}

}  // namespace gannet::test
