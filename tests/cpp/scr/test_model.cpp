#include <functional>
#include <stdexcept>

#include "scr/checks.hpp"

namespace gannet::test {

TEST_CASE("model: damage is refused before any kernel reads it") {
  using scr::Model;
  const auto first = [](Model& m) -> scr::Stratum& { return m.survey.strata[0]; };
  const std::vector<std::function<void(Model&)>> damages{
      [](Model& m) { m.classes = 0; },
      [](Model& m) { m.tolerance = -1; },
      [](Model& m) { m.offsets.pop_back(); },
      [](Model& m) { m.design[0].coefficient = kCoefficients; },
      [](Model& m) { m.design[0].predictor = -1; },
      [](Model& m) { m.populations.clear(); },
      [](Model& m) { m.populations[0].animals.pop_back(); },
      [](Model& m) { m.populations[0].animals[0].cohort = 1; },
      [](Model& m) { m.populations[0].animals[0].known_class = 1; },
      [](Model& m) {
        m.capped_sites = {{0, 0}, {0, 25}};
      },
      [](Model& m) { m.survey.tabled_distances = true; },
      [](Model& m) {
        m.survey.tabled_distances = true;
        m.distances = {Matrix(3, 25)};
      },
      [](Model& m) {
        m.survey.tabled_distances = true;
        m.paths = {{25, Matrix(1225, 0), {{0, 1225, 1}}, {}}};
      },
      [&](Model& m) { first(m).cell_y.pop_back(); },
      [&](Model& m) { first(m).site_x[0] = std::nan(""); },
      [&](Model& m) { first(m).surface(0, 0) = kInfinity; },
      [&](Model& m) { first(m).field_hazards[0].weight = -1; },
      [&](Model& m) { first(m).sum_parts[0].field = 4; },
      [&](Model& m) { first(m).sum_hazards[0].set = 2; },
      [&](Model& m) { first(m).sum_hazards[0].owner = first(m).totals[0]; },
      [&](Model& m) { first(m).exposures[0] = first(m).sum_count; },
      [&](Model& m) { first(m).detections[0].site = 25; },
      [&](Model& m) { first(m).captures[0].owner = -1; }};
  Design design;
  design.detector = Detector::kTrap;
  const Model sound = simulate(design);
  CHECK_NOTHROW(likelihood_of(sound, {}));
  for (Index i = 0; i < size_of(damages); ++i) {
    CAPTURE(i);
    Model model = sound;
    damages[i](model);
    CHECK_THROWS_AS(likelihood_of(model, {}), std::invalid_argument);
  }
}

TEST_CASE("model: the device is refused unless it is usable") {
  if (device_status().usable) {
    CHECK_NOTHROW(likelihood_of(simulate({}), {true}));
  } else {
    CHECK_THROWS_WITH(likelihood_of(simulate({}), {true}), doctest::Contains("cannot use a GPU"));
  }
}

}  // namespace gannet::test
