#include "compute/random.hpp"
#include "scr/checks.hpp"
#include "scr/cpu/integrator.hpp"

namespace gannet::test {
namespace {

Design ring_design(scr::ShapeKind shape, bool is_probability) {
  Design design;
  design.function = {shape, is_probability};
  design.sites_across = 6;
  design.cells_across = 23;
  design.varied = false;
  return design;
}

// Off the lattice, so that no grid is quicker. One cell lies on a site.
scr::Model scattered_model(const Design& design) {
  scr::Model model = simulate(design);
  for (scr::Stratum& stratum : model.survey.strata) {
    RandomStream random(1, Purpose::kStart, 0, 0);
    for (double& x : stratum.cell_x) x += 40 * random.normal();
    for (double& y : stratum.cell_y) y += 40 * random.normal();
    stratum.cell_x[0] = stratum.site_x[0];
    stratum.cell_y[0] = stratum.site_y[0];
  }
  return model;
}

bool last_used_rings(const scr::Likelihood& likelihood) {
  const auto& term = dynamic_cast<const scr::MeshTerm&>(likelihood.term(0));
  return dynamic_cast<const scr::CpuIntegrator&>(term.integrator()).used_rings();
}

Vector first_field(scr::CpuIntegrator& integrator, const scr::Survey& survey,
                   const scr::DetectionSet& set) {
  integrator.integrate({{std::vector<scr::DetectionSet>(survey.set_count, set),
                         Vector(survey.surface_count),
                         {},
                         {},
                         {}}});
  Vector field;
  for (const auto& [tile, values] : integrator.field(0)) {
    field.insert(field.end(), values.begin(), values.end());
  }
  return field;
}

}  // namespace

TEST_CASE("rings: they give the likelihood of each shape that falls with distance") {
  for (const scr::ShapeKind shape : kShapes) {
    for (const bool is_probability : {false, true}) {
      CAPTURE(shape);
      CAPTURE(is_probability);
      Design design = ring_design(shape, is_probability);
      design.detector = is_probability ? Detector::kTrap : Detector::kProximity;
      design.classes = 2;
      design.sessions = 2;
      const scr::Model model = scattered_model(design);
      scr::Likelihood likelihood = likelihood_of(model, {false, 1, instruction_set_named("auto")});
      value_at(likelihood, plausible_point(design));
      CHECK(last_used_rings(likelihood) == (shape != scr::ShapeKind::kAnnular));
      check_against_naive<Cpu>(model, plausible_point(design));
    }
  }
}

TEST_CASE("rings: no cell's field errs by more than is allowed, or else the pairs are summed") {
  RandomStream random(2, Purpose::kStart, 0, 0);
  Monitor monitor;
  int tabled = 0, refused = 0;
  for (const scr::ShapeKind shape : kShapes) {
    if (shape == scr::ShapeKind::kAnnular) continue;
    const scr::Model model = scattered_model(ring_design(shape, true));
    const scr::Layout layout = scr::lay_out(model.survey, 1e-6);
    Cpu::run([&](const Backend& backend) {
      scr::CpuIntegrator integrator(layout, shape, backend, monitor);
      for (int trial = 0; trial < 30; ++trial) {
        const scr::SetPredictors at{14 * random.uniform() - 8, 3 + 6 * random.uniform(),
                                    5 * random.uniform() - 1};
        scr::DetectionSet set = scr::make_set(model.function, at).value_or(scr::DetectionSet{});
        const Vector exact = first_field(integrator, model.survey, set);
        REQUIRE_FALSE(integrator.used_rings());
        const double negligible = std::pow(10, -3 - 11 * random.uniform());
        scr::limit_reach(set, shape, negligible);
        const Vector found = first_field(integrator, model.survey, set);
        ++(integrator.used_rings() ? tabled : refused);
        CHECK(largest_magnitude(add_scaled(found, -1, exact)) <=
              negligible * layout.largest_field_weight + 1e-15 * largest_magnitude(exact));
      }
    });
  }
  CHECK(tabled > refused);
  CHECK(refused > 0);
}

TEST_CASE("rings: a result does not depend on how far earlier ones reached") {
  const Design design = ring_design(scr::ShapeKind::kExponential, true);
  const scr::Model model = scattered_model(design);
  const Vector near = with(plausible_point(design), kSigma, 4);
  Cpu::run([&](const Backend& backend) {
    scr::Likelihood likelihood = likelihood_of(model, backend);
    const infer::Evaluation first = gradient_at(likelihood, near);
    REQUIRE(last_used_rings(likelihood));
    const infer::Evaluation again =
        likelihood.evaluate({with(near, kSigma, 9), near}, infer::Need::kGradient)[1];
    CHECK(again.value == first.value);
    CHECK(again.gradient == first.gradient);
  });
}

TEST_CASE("rings: a tolerance of 0 turns them off") {
  const Design design = ring_design(scr::ShapeKind::kExponential, false);
  scr::Likelihood likelihood = likelihood_of(without_skipping(scattered_model(design)),
                                             {false, 1, instruction_set_named("auto")});
  value_at(likelihood, plausible_point(design));
  CHECK_FALSE(last_used_rings(likelihood));
}

}  // namespace gannet::test
