#include "scr/open/movement.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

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
    weights.push_back(std::exp(count * std::log(mean) - mean - std::lgamma(count + 1)));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

Movement::Movement(const Model& model, const OpenDesign& design, const Backend& backend)
    : design_(design.movement),
      cell_area_(1e4 * std::exp(model.populations[0].log_cell_area)),
      least_weight_(model.tolerance > 0 ? 1e-12 * model.tolerance : 1e-300) {
  find_neighbours(model.survey.strata[0], backend);
  // A row's columns ascend, so the ways back to a cell are met in order.
  std::vector<Index> next(pattern_.starts.begin(), pattern_.starts.end());
  for (const Index column : pattern_.columns) mirrors_.push_back(next[column]++);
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
    std::sort(pattern_.columns.begin() + pattern_.starts.back(), pattern_.columns.end());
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

Move::Entries Movement::both_ways(Vector departures) const {
  Vector arrivals(departures.size());
  for (Index e = 0; e < size_of(arrivals); ++e) arrivals[e] = departures[mirrors_[e]];
  return {std::move(arrivals), std::move(departures)};
}

Move Movement::kernel(const MoveSlopes& predictors, bool with_slopes) const {
  const double unit = std::exp(-2 * predictors[0]);
  const double shape = std::exp(predictors[1]);
  std::vector<Mass> masses;
  for (const double squared : squared_distances_) {
    masses.push_back(squared == 0
                         ? mass_at_home(design_.kind, cell_area_ * unit, shape)
                         : mass_at(design_.kind, squared * unit, cell_area_ * unit, shape));
  }
  const Index parameters = !with_slopes ? 0 : design_.kind == MovementKind::kStudent ? 2 : 1;
  Vector steps(kinds_.size());
  std::vector<Vector> slopes(parameters, steps);
  for (Index cell = 0; cell + 1 < size_of(pattern_.starts); ++cell) {
    Mass total{0, {}};
    for (Index e = pattern_.starts[cell]; e < pattern_.starts[cell + 1]; ++e) {
      total.value += masses[kinds_[e]].value;
      for (Index p = 0; p < parameters; ++p) total.slopes[p] += masses[kinds_[e]].slopes[p];
    }
    const double inverse = 1 / total.value;
    for (Index e = pattern_.starts[cell]; e < pattern_.starts[cell + 1]; ++e) {
      const Mass& mass = masses[kinds_[e]];
      steps[e] = mass.value * inverse;
      for (Index p = 0; p < parameters; ++p) {
        slopes[p][e] = (mass.slopes[p] - steps[e] * total.slopes[p]) * inverse;
      }
    }
  }
  Move move{{0, 1}, both_ways(std::move(steps)), {}, 0};
  for (Index p = 0; p < parameters; ++p) move.slopes[p] = both_ways(std::move(slopes[p]));
  return move;
}

// A walk in continuous time takes a Poisson number of steps of P, if P may also stay put. That
// gives its matrix exponential as a sum of positive terms.
std::optional<Move> Movement::diffusion(double duration, const MoveSlopes& predictors) const {
  const Vector& habitat = design_.habitat;
  const Index cells = size_of(pattern_.starts) - 1;
  Vector steps(kinds_.size());
  Vector slopes(kinds_.size());
  std::vector<Index> homes;
  double fastest = 1;
  for (Index cell = 0; cell < cells; ++cell) {
    double rate = 0;
    double slope = 0;
    for (Index e = pattern_.starts[cell]; e < pattern_.starts[cell + 1]; ++e) {
      const Index to = pattern_.columns[e];
      if (to == cell) {
        homes.push_back(e);
        continue;
      }
      const double climb = habitat.empty() ? 0 : (habitat[to] - habitat[cell]) / 2;
      rate += steps[e] = std::exp(predictors[1] * climb);
      slope += slopes[e] = steps[e] * climb;
    }
    steps[homes.back()] = -rate;
    slopes[homes.back()] = -slope;
    fastest = std::max(fastest, rate);
  }
  const double mean = fastest * duration * std::exp(2 * predictors[0]) / (2 * cell_area_);
  if (!(mean < kMostSteps)) return std::nullopt;
  for (double& step : steps) step /= fastest;
  for (double& slope : slopes) slope /= fastest;
  for (const Index home : homes) steps[home] += 1;
  Move move{poisson_weights(mean, least_weight_), both_ways(std::move(steps)), {}, 2 * mean};
  if (!habitat.empty()) move.slopes[1] = both_ways(std::move(slopes));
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
