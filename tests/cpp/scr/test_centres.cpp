#include <algorithm>
#include <stdexcept>

#include "scr/checks.hpp"
#include "scr/predict/maps.hpp"

namespace gannet::test {

TEST_CASE("centres: each animal's map is its posterior, averaged over the points") {
  Design design;
  design.sessions = 2;
  design.classes = 2;
  const scr::Model model = simulate(design);
  const std::vector<Vector> points{plausible_point(design),
                                   with(plausible_point(design), kSigma, 6.5)};

  std::map<std::pair<Index, Index>, double> errors;  // by animal and cell
  Monitor monitor;
  for (const scr::CentreProbability& found : activity_centres(model, points, {false, 2}, monitor)) {
    errors[{found.animal, found.cell}] += found.probability;
  }
  for (const Vector& point : points) {
    Index animal = 0;
    for (Index s = 0; s < design.sessions; ++s) {
      for (const Vector& logs : NaiveStratum(model, s, point).animal_logs()) {
        const double log_sum = log_sum_of(logs);
        for (Index cell = 0; cell < size_of(logs); ++cell) {
          errors[{animal, cell}] -= std::exp(logs[cell] - log_sum) / 2;
        }
        ++animal;
      }
    }
  }
  double total_error = 0;
  for (const auto& entry : errors) total_error += std::abs(entry.second);
  CHECK(total_error < 1e-7);
}

TEST_CASE("centres: a zone's sums are those of a mesh of its cells alone") {
  const scr::Model model = simulate({});
  const Vector point = plausible_point({});
  constexpr Index kCells = 500;  // the first of the mesh; the next 100 are in no zone
  std::vector<Index> zones(model.survey.strata[0].cell_x.size(), 0);
  std::fill_n(std::fill_n(zones.begin(), kCells, 1), 100, -1);
  Monitor monitor;
  const scr::ZoneSums sums = zone_sums(model, {zones}, 2, {point}, {false, 2}, monitor)[0];

  scr::Model cropped = model;
  cropped.survey.strata[0].cell_x.resize(kCells);
  NaiveStratum whole(model, 0, point);
  NaiveStratum zone(cropped, 0, point);
  CHECK(sums.expected[0] == about(whole.abundance(), 1e-12));
  CHECK(sums.masses(0, 1) == about(zone.abundance() / whole.abundance(), 1e-12));
  CHECK(sums.seen(0, 1) == about(zone.expected_seen() / whole.abundance(), 1e-9));
  const std::vector<Vector> in_whole = whole.animal_logs();
  const std::vector<Vector> in_zone = zone.animal_logs();
  REQUIRE(sums.animals.rows() == size_of(in_whole));
  for (Index animal = 0; animal < size_of(in_whole); ++animal) {
    CHECK(sums.animals(animal, 1) ==
          about(std::exp(log_sum_of(in_zone[animal]) - log_sum_of(in_whole[animal])), 1e-9));
  }
}

TEST_CASE("centres: an impossible point is an error") {
  Monitor monitor;
  CHECK_THROWS_AS(
      activity_centres(simulate({}), {with(plausible_point({}), kSigma, 1000)}, {}, monitor),
      std::domain_error);
}

}  // namespace gannet::test
