#include <numeric>

#include "scr/open/movement.hpp"
#include "scr/open/study.hpp"

namespace gannet::test {
namespace {

// Where an animal that starts in a cell may be afterwards, by plain powers of the matrix.
Vector destinations(const scr::Model& model, Index move, const scr::MoveValues& predictors,
                    Index start) {
  const scr::Movement movement(model, {});
  const scr::Move matrix = movement.make(move, predictors, false).value_or(scr::Move{});
  const auto& pattern = movement.pattern();
  Vector power(pattern.starts.size() - 1);
  Vector total(power.size());
  power[start] = 1;
  for (const double weight : matrix.weights) {
    total = add_scaled(total, weight, power);
    Vector next(power.size());
    for (Index from = 0; from < size_of(power); ++from) {
      for (Index e = matrix.starts[from]; e < matrix.starts[from + 1]; ++e) {
        next[pattern.columns[pattern.starts[from] + e - matrix.starts[from]]] +=
            power[from] * matrix.steps[scr::kBackward][e];
      }
    }
    power = next;
  }
  return total;
}

scr::Model diffusing() {
  return open_study(open_design(), scr::Recruitment::kEntry, scr::MovementKind::kDiffusion);
}

}  // namespace

TEST_CASE("movement: a diffusion's variance is its scale squared times the time") {
  const scr::Model model = diffusing();
  const Vector& x = model.survey.strata[0].cell_x;
  const Index middle = 12 * 24 + 12;
  const Vector probabilities = destinations(model, 2, {std::log(150.0), 0}, middle);
  double variance = 0;
  for (Index i = 0; i < size_of(x); ++i)
    variance += probabilities[i] * std::pow(x[i] - x[middle], 2);
  CHECK(variance == about(150.0 * 150.0 * 2, 1e-9));  // the edge is 15 SD away
}

TEST_CASE("movement: a long diffusion settles in proportion to exp(drift * habitat)") {
  const scr::Model model = diffusing();
  const Vector& habitat = model.open->movement.habitat;
  const Vector probabilities = destinations(model, 2, {std::log(9000.0), 0.4}, 0);
  CHECK(std::accumulate(probabilities.begin(), probabilities.end(), 0.0) == Near{1, 1e-12});
  for (const Index cell : {5, 300, 575}) {
    // What is left of the slowest mode is near exp(-16).
    CHECK(probabilities[cell] / probabilities[0] ==
          about(std::exp(0.4 * (habitat[cell] - habitat[0])), 1e-4));
  }
}

TEST_CASE("movement: a tolerance drops only moves that are within its bound") {
  for (const scr::MovementKind kind : {scr::MovementKind::kDiffusion, scr::MovementKind::kNormal}) {
    scr::Model model = open_study(open_design(), scr::Recruitment::kEntry, kind);
    model.tolerance = 1;
    const Vector probabilities = destinations(model, 0, {std::log(150.0), 0}, 300);
    const Vector exact = destinations(without_skipping(model), 0, {std::log(150.0), 0}, 300);
    CHECK(std::count(probabilities.begin(), probabilities.end(), 0) >
          std::count(exact.begin(), exact.end(), 0));
    check_about(probabilities, exact, 1e-11);
  }
}

TEST_CASE("movement: a diffusion does not cross a gap, and a kernel does") {
  for (const scr::MovementKind kind : {scr::MovementKind::kDiffusion, scr::MovementKind::kNormal}) {
    scr::Model model = open_study(open_design(), scr::Recruitment::kEntry, kind);
    Vector& y = model.survey.strata[0].cell_y;
    const Index half = size_of(y) / 2;
    for (Index cell = half; cell < size_of(y); ++cell) y[cell] += 300;
    const Vector probabilities = destinations(model, 0, {std::log(800.0), 0}, half - 1);
    const double across = std::accumulate(probabilities.begin() + half, probabilities.end(), 0.0);
    CHECK((across > 0) == (kind == scr::MovementKind::kNormal));
    CHECK(std::accumulate(probabilities.begin(), probabilities.end(), 0.0) == Near{1, 1e-13});
  }
}

}  // namespace gannet::test
