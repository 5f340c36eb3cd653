// The nearest-neighbour Gaussian process: each unit is a weighted sum of its parents, plus an
// independent innovation.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <utility>

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/space/correlation.hpp"
#include "spatial/neighbours.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kWholeDrawShare = 0.125;  // of sweeps
constexpr double kSolverError = 1e-6;      // of such a draw, in conditional SDs

// The units linked to unit u are linked[starts[u]], ..., linked[starts[u + 1] - 1].
struct Links {
  std::vector<Index> starts{0};
  std::vector<std::int32_t> linked;

  explicit Links(const std::vector<std::vector<Index>>& lists) {
    for (const auto& list : lists) {
      linked.insert(linked.end(), list.begin(), list.end());
      starts.push_back(size_of(linked));
    }
  }

  double sum(Index unit, const std::vector<float>& weights, const Vector& x) const {
    double total = 0;
    for (Index e = starts[unit]; e < starts[unit + 1]; ++e) total += weights[e] * x[linked[e]];
    return total;
  }
};

std::vector<std::vector<Index>> children_in(const spatial::NeighbourGraph& graph) {
  std::vector<std::vector<Index>> children(graph.parents.size());
  for (Index u = 0; u < size_of(children); ++u) {
    for (const Index parent : graph.parents[u]) children[parent].push_back(u);
  }
  return children;
}

struct Pattern {
  std::vector<Index> order;
  Links parents, children;
};

class NeighbourProcess final : public Correlation {
 public:
  NeighbourProcess(const Process& process, const Pattern& pattern, double range)
      : pattern_(pattern),
        is_smooth_(process.is_smooth()),
        from_parents_(pattern.parents.linked.size()),
        to_children_(from_parents_.size()),
        scales_(pattern.order.size()),
        diagonal_(scales_.size()) {
    std::vector<Index> next = pattern.children.starts;
    Matrix root;
    for (Index u = 0; u < size_of(scales_); ++u) {
      if (u % 256 == 0) heed_interrupt();
      regress(process, u, range, root);
      log_determinant_ -= 2 * std::log(scales_[u]);
      diagonal_[u] += scales_[u] * scales_[u];
      for (Index e = pattern.parents.starts[u]; e < pattern.parents.starts[u + 1]; ++e) {
        const Index parent = pattern.parents.linked[e];
        to_children_[next[parent]++] = from_parents_[e];
        diagonal_[parent] += static_cast<double>(from_parents_[e]) * from_parents_[e];
      }
    }
  }

  double log_determinant() const override { return log_determinant_; }

  Vector whiten(const Vector& x) const override {
    Vector white(x.size());
    for (Index u = 0; u < size_of(x); ++u)
      white[u] = scales_[u] * x[u] - pattern_.parents.sum(u, from_parents_, x);
    return white;
  }

  // Single-site over-relaxed Gibbs. Most of the prior's precision is over-relaxed too, so that
  // broad patterns change in fewer sweeps.
  void overrelax(const FactorLikelihood& likelihood, Vector& x,
                 RandomStream& random) const override {
    // A smooth process all but fixes a unit given the rest, so it also needs draws of the whole.
    if (is_smooth_ && random.uniform() < kWholeDrawShare) {
      x = draw_whole(likelihood, random);
      return;
    }
    const Links& children = pattern_.children;
    const Vector noise = normals(size_of(x), random);
    Vector white = whiten(x);
    for (Index u = 0; u < size_of(x); ++u) {
      const double data = likelihood.precision * likelihood.rows[u];
      const double gradient = likelihood.linear[u] - data * x[u] - scales_[u] * white[u] +
                              children.sum(u, to_children_, white);
      const double damping = 0.1 * diagonal_[u] + 0.9 + likelihood.noise_share * data;
      const double step =
          2 * (gradient + std::sqrt(damping) * noise[u]) / (diagonal_[u] + data + damping);
      x[u] += step;
      white[u] += scales_[u] * step;
      for (Index e = children.starts[u]; e < children.starts[u + 1]; ++e)
        white[children.linked[e]] -= to_children_[e] * step;
    }
  }

  Vector carried(const Vector& x) const override { return whiten(x); }

  Vector propose(const FactorLikelihood& /*likelihood*/, const Vector& carried,
                 RandomStream& random) const override {
    return unwhiten(carried.empty() ? normals(size_of(scales_), random) : carried);
  }

  double log_weight(const FactorLikelihood& likelihood, const Vector& x) const override {
    double sum = 0;
    for (Index u = 0; u < size_of(x); ++u)
      sum += (likelihood.linear[u] - likelihood.precision * likelihood.rows[u] * x[u] / 2) * x[u];
    return sum;
  }

 private:
  // L x, where K = L L'.
  Vector unwhiten(Vector x) const {
    for (const Index u : pattern_.order)
      x[u] = (x[u] + pattern_.parents.sum(u, from_parents_, x)) / scales_[u];
    return x;
  }

  Vector unwhiten_transposed(Vector x) const {
    for (Index i = size_of(x) - 1; i >= 0; --i) {
      const Index u = pattern_.order[i];
      x[u] = (x[u] + pattern_.children.sum(u, to_children_, x)) / scales_[u];
    }
    return x;
  }

  // A Gibbs draw by perturbation and conjugate gradients (Papandreou and Yuille 2010). The whitened
  // values have precision I + L' data L, which is at least I, so the residual bounds the error.
  Vector draw_whole(const FactorLikelihood& likelihood, RandomStream& random) const {
    const Index units = size_of(scales_);
    Vector linear = normals(units, random), white(units);
    for (Index u = 0; u < units; ++u)
      linear[u] =
          likelihood.linear[u] + std::sqrt(likelihood.precision * likelihood.rows[u]) * linear[u];
    Vector residual = add_scaled(normals(units, random), 1, unwhiten_transposed(linear));
    Vector direction = residual;
    double squares = dot(residual, residual);
    for (Index step = 0; squares > kSolverError * kSolverError; ++step) {
      if (step > 1000 + 100 * units)
        throw std::runtime_error("The draw of a smooth spatial factor did not converge.");
      heed_interrupt();
      Vector image = unwhiten(direction);
      for (Index u = 0; u < units; ++u) image[u] *= likelihood.precision * likelihood.rows[u];
      image = add_scaled(unwhiten_transposed(std::move(image)), 1, direction);
      const double length = squares / dot(direction, image);
      add_scaled(white.data(), length, direction.data(), units);
      add_scaled(residual.data(), -length, image.data(), units);
      const double before = std::exchange(squares, dot(residual, residual));
      direction = add_scaled(residual, squares / before, direction);
    }
    return unwhiten(std::move(white));
  }

  void regress(const Process& process, Index unit, double range, Matrix& root) {
    const Index first = pattern_.parents.starts[unit];
    const Index count = pattern_.parents.starts[unit + 1] - first;
    const auto parent = [&](Index a) { return pattern_.parents.linked[first + a]; };
    const spatial::Places& units = process.units;
    if (root.rows() != count) root = Matrix(count, count);
    Vector weights(count);
    for (Index a = 0; a < count; ++a) {
      weights[a] = process.correlation(units, unit, units, parent(a), range);
      root(a, a) = 1 + spatial::kJitter;
      for (Index b = a + 1; b < count; ++b)
        root(b, a) = process.correlation(units, parent(a), units, parent(b), range);
    }
    factorise_or_fail(root, "the neighbours of a spatial unit");
    solve_lower(root, weights);
    scales_[unit] =
        1 / std::sqrt(std::max(1 + spatial::kJitter - dot(weights, weights), spatial::kJitter));
    solve_transposed(root, weights);
    for (Index a = 0; a < count; ++a)
      from_parents_[first + a] = static_cast<float>(weights[a] * scales_[unit]);
  }

  const Pattern& pattern_;
  bool is_smooth_;
  std::vector<float> from_parents_, to_children_;  // the weights, times the child's scale
  Vector scales_;                                  // one over the SD of each innovation
  Vector diagonal_;                                // of K^-1
  double log_determinant_ = 0;
};

}  // namespace

CorrelationMaker nearest_neighbours(const Process& process, Monitor& monitor) {
  const auto graph = spatial::NeighbourSearch(process.units).graph(process.neighbours, monitor);
  const auto pattern = std::make_shared<const Pattern>(
      Pattern{graph.order, Links(graph.parents), Links(children_in(graph))});
  return [&process, pattern](double range) {
    return std::make_shared<NeighbourProcess>(process, *pattern, range);
  };
}

}  // namespace gannet::jsdm
