#include "scr/open/movement.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "compute/log_gamma.hpp"
#include "compute/special.hpp"
#include "scr/integrator.hpp"

namespace gannet::scr {
namespace {

// A diffusion's series has about this many terms.
constexpr double kMostSteps = 5000;

// A kernel's mass in one cell, and its slopes in the log scale and the log shape.
struct Mass {
  double value;
  MoveSlopes slopes;
};

// `ratio` is the squared distance, and `area` that of a cell, in units of the scale.
Mass mass_at(MovementKind kind, double ratio, double area, double shape) {
  if (kind == MovementKind::kStudent) {
    const double value = area * shape / kPi * std::exp(-(shape + 1) * std::log1p(ratio));
    return {value,
            {value * (2 * (shape + 1) * ratio / (1 + ratio) - 2),
             value * (1 - shape * std::log1p(ratio))}};
  }
  const bool normal = kind == MovementKind::kNormal;
  const double exponent = normal ? ratio / 2 : std::sqrt(ratio);
  const double value = area / (2 * kPi) * std::exp(-exponent);
  return {value, {value * ((normal ? 2 : 1) * exponent - 2), 0}};
}

// The home cell has the mass inside a circle of its area.
Mass mass_at_home(MovementKind kind, double area, double shape) {
  const double ratio = area / kPi;
  if (kind == MovementKind::kStudent) {
    const double depth = shape * std::log1p(ratio);
    const double beyond = std::exp(-depth);
    return {-std::expm1(-depth), {-beyond * 2 * shape * ratio / (1 + ratio), beyond * depth}};
  }
  if (kind == MovementKind::kNormal) {
    return {-std::expm1(-ratio / 2), {-ratio * std::exp(-ratio / 2), 0}};
  }
  const double radius = std::sqrt(ratio);
  return {-std::expm1(std::log1p(radius) - radius), {-ratio * std::exp(-radius), 0}};
}

// Ends where the rest of the distribution is under about `least`.
Vector poisson_weights(double mean, double least) {
  Vector weights;
  for (Index k = 0; k < 2 || static_cast<double>(k) <= mean || weights.back() > least; ++k) {
    const auto count = static_cast<double>(k);
    weights.push_back(std::exp(count * std::log(mean) - mean - log_gamma(count + 1)));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

Movement::Movement(const Model& model, const OpenDesign& design, const Backend& backend)
    : design_(design.movement),
      cell_area_(1e4 * std::exp(model.populations[0].log_cell_area)),
      least_chance_(model.tolerance > 0 ? 1e-12 * model.tolerance : 1e-300) {
  find_neighbours(model.survey.strata[0], backend);
}

void Movement::find_neighbours(const Stratum& stratum, const Backend& backend) {
  const double squared_radius =
      design_.kind == MovementKind::kDiffusion ? 1.1 * cell_area_ : design_.radius * design_.radius;
  const Index bytes_of_entry = Index{sizeof(double)} * (4 + 12 * size_of(design_.durations));
  const Vector& x = stratum.cell_x;
  const Vector& y = stratum.cell_y;
  std::vector<Index> by_y(x.size());
  std::iota(by_y.begin(), by_y.end(), 0);
  std::sort(by_y.begin(), by_y.end(), [&](Index a, Index b) { return y[a] < y[b]; });
  std::unordered_map<double, Index> kinds;
  pattern_.starts.push_back(0);
  for (Index from = 0; from < size_of(x); ++from) {
    const auto squared = [&](Index to) {
      return (x[to] - x[from]) * (x[to] - x[from]) + (y[to] - y[from]) * (y[to] - y[from]);
    };
    const double band = 1.001 * std::sqrt(squared_radius);
    auto to = std::partition_point(by_y.begin(), by_y.end(),
                                   [&](Index cell) { return y[cell] < y[from] - band; });
    for (; to != by_y.end() && y[*to] <= y[from] + band; ++to) {
      if (squared(*to) <= squared_radius) pattern_.columns.push_back(*to);
    }
    std::sort(
        pattern_.columns.begin() + pattern_.starts.back(), pattern_.columns.end(),
        [&](Index a, Index b) { return std::pair(squared(a), a) < std::pair(squared(b), b); });
    for (Index e = pattern_.starts.back(); e < size_of(pattern_.columns); ++e) {
      const double key = squared(pattern_.columns[e]);
      const auto [entry, is_new] = kinds.try_emplace(key, size_of(squared_distances_));
      if (is_new) squared_distances_.push_back(key);
      kinds_.push_back(entry->second);
    }
    pattern_.starts.push_back(size_of(pattern_.columns));
    check_memory(pattern_.starts.back() * bytes_of_entry, backend);
  }
}

Move Movement::kernel(const MoveSlopes& predictors, bool with_slopes) const {
  const double unit = std::exp(-2 * predictors[0]);
  const double shape = std::exp(predictors[1]);
  const Mass home = mass_at_home(design_.kind, cell_area_ * unit, shape);
  std::vector<Mass> masses;
  for (const double squared : squared_distances_) {
    masses.push_back(
        squared == 0 ? home : mass_at(design_.kind, squared * unit, cell_area_ * unit, shape));
  }
  Move move{{0}, {0, 1}, {}, {}, 0};
  std::vector<Mass> totals(cells());
  for (Index cell = 0; cell < cells(); ++cell) {
    Index e = row(cell).begin;
    for (; e < row(cell).end && masses[kinds_[e]].value >= least_chance_ * home.value; ++e) {
      totals[cell].value += masses[kinds_[e]].value;
      add_move_slopes(totals[cell].slopes, masses[kinds_[e]].slopes);
    }
    move.starts.push_back(move.starts.back() + e - row(cell).begin);
  }
  const Index parameters = design_.kind == MovementKind::kStudent ? 2 : 1;
  for (Index cell = 0; cell < cells(); ++cell) {
    const Index end = row(cell).begin + move.starts[cell + 1] - move.starts[cell];
    for (Index e = row(cell).begin; e < end; ++e) {
      const Mass& mass = masses[kinds_[e]];
      for (const Direction direction : {kForward, kBackward}) {
        const Mass& total = totals[direction == kForward ? pattern_.columns[e] : cell];
        const double chance = move.steps[direction].emplace_back(mass.value / total.value);
        for (Index p = 0; p < parameters && with_slopes; ++p) {
          move.slopes[p][direction].push_back((mass.slopes[p] - chance * total.slopes[p]) /
                                              total.value);
        }
      }
    }
  }
  return move;
}

// A walk in continuous time takes a Poisson number of steps of P, if P may also stay put. That
// gives its matrix exponential as a sum of positive terms.
std::optional<Move> Movement::diffusion(double duration, const MoveSlopes& predictors) const {
  const Vector& habitat = design_.habitat;
  Move::Entries rates{Vector(kinds_.size()), Vector(kinds_.size())};
  Move::Entries slopes = rates;
  double fastest = 1;
  for (Index cell = 0; cell < cells(); ++cell) {
    const Index home = row(cell).begin;
    for (Index e = home + 1; e < row(cell).end; ++e) {
      const double climb = habitat.empty() ? 0 : (habitat[pattern_.columns[e]] - habitat[cell]) / 2;
      rates[kBackward][e] = std::exp(predictors[1] * climb);
      rates[kForward][e] = 1 / rates[kBackward][e];
      slopes[kBackward][e] = rates[kBackward][e] * climb;
      slopes[kForward][e] = -rates[kForward][e] * climb;
      rates[kForward][home] = rates[kBackward][home] -= rates[kBackward][e];
      slopes[kForward][home] = slopes[kBackward][home] -= slopes[kBackward][e];
    }
    fastest = std::max(fastest, -rates[kBackward][home]);
  }
  const double mean = fastest * duration * std::exp(2 * predictors[0]) / (2 * cell_area_);
  if (!(mean < kMostSteps)) return std::nullopt;
  Move move{{pattern_.starts.begin(), pattern_.starts.end()},
            poisson_weights(mean, least_chance_),
            {},
            {},
            2 * mean};
  for (const Direction direction : {kForward, kBackward}) {
    const Vector zeros(kinds_.size());
    move.steps[direction] = add_scaled(zeros, 1 / fastest, rates[direction]);
    for (Index cell = 0; cell < cells(); ++cell) move.steps[direction][row(cell).begin] += 1;
    if (habitat.empty()) continue;
    move.slopes[1][direction] = add_scaled(zeros, 1 / fastest, slopes[direction]);
  }
  return move;
}

std::optional<Move> Movement::make(Index move, const MoveSlopes& predictors,
                                   bool with_slopes) const {
  // Beyond this a kernel's mass at home is lost to rounding.
  if (std::abs(predictors[0] - std::log(cell_area_) / 2) > 12) return std::nullopt;
  if (design_.kind == MovementKind::kDiffusion) {
    return diffusion(design_.durations[move], predictors);
  }
  if (std::abs(predictors[1]) > 30) return std::nullopt;
  return kernel(predictors, with_slopes);
}

}  // namespace gannet::scr
