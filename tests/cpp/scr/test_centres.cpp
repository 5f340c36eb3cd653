#include "scr/centres.hpp"

#include <numeric>
#include <stdexcept>

#include "scr/checks.hpp"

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
  for (const scr::CentreChance& found : activity_centres(model, points, 2, monitor)) {
    errors[{found.animal, found.cell}] += found.chance;
  }
  for (const Vector& point : points) {
    Index animal = 0;
    for (Index s = 0; s < design.sessions; ++s) {
      for (const Vector& logs : NaiveStratum(model, s, point).animal_logs()) {
        const double log_sum = std::accumulate(logs.begin(), logs.end(), -kInfinity, log_add);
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

TEST_CASE("centres: an impossible point is an error") {
  Monitor monitor;
  CHECK_THROWS_AS(
      activity_centres(simulate({}), {with(plausible_point({}), kSigma, 1000)}, 1, monitor),
      std::domain_error);
}

}  // namespace gannet::test
