// The nearest-neighbour Gaussian process, which is Vecchia's form taken as the prior itself.
#include <cmath>
#include <stdexcept>
#include <utility>

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/space/correlation.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kWholeDrawShare = 0.125;  // of sweeps
constexpr double kSolverError = 1e-6;      // of such a draw, in conditional SDs

class NeighbourProcess final : public Correlation {
 public:
  NeighbourProcess(Vecchia given, bool is_smooth)
      : Correlation(std::move(given)),
        is_smooth_(is_smooth),
        diagonal_(sparse().scales.size()),
        log_determinant_(sparse().log_determinant()) {
    const Vecchia& own = sparse();
    for (Index u = 0; u < size_of(diagonal_); ++u) diagonal_[u] = own.scales[u] * own.scales[u];
    for (Index e = 0; e < size_of(own.from_parents); ++e) {
      diagonal_[own.pattern->parents.linked[e]] +=
          static_cast<double>(own.from_parents[e]) * own.from_parents[e];
    }
  }

  double log_determinant() const override { return log_determinant_; }
  Vector whiten(const Vector& x) const override { return sparse().whiten(x); }
  Vector precision_times(const Vector& x) const override {
    return sparse().whiten_transposed(whiten(x));
  }

  // Single-site over-relaxed Gibbs. Most of the prior's precision is over-relaxed too, so that
  // broad patterns change in fewer sweeps.
  void overrelax(const FactorLikelihood& likelihood, Vector& x,
                 RandomStream& random) const override {
    // A smooth or a lasting process all but fixes a unit given the rest, so it also needs draws of
    // the whole.
    if (is_smooth_ && random.uniform() < kWholeDrawShare) {
      x = draw_whole(likelihood, random);
      return;
    }
    const Links& children = sparse().pattern->children;
    const Vector& scales = sparse().scales;
    const std::vector<float>& to_children = sparse().to_children;
    const Vector noise = normals(size_of(x), random);
    Vector white = whiten(x);
    for (Index u = 0; u < size_of(x); ++u) {
      const double data = likelihood.precision * likelihood.rows[u];
      const double gradient = likelihood.linear[u] - data * x[u] - scales[u] * white[u] +
                              children.sum(u, to_children, white);
      const double damping = 0.1 * diagonal_[u] + 0.9 + likelihood.noise_share * data;
      const double step =
          2 * (gradient + std::sqrt(damping) * noise[u]) / (diagonal_[u] + data + damping);
      x[u] += step;
      white[u] += scales[u] * step;
      for (Index e = children.starts[u]; e < children.starts[u + 1]; ++e)
        white[children.linked[e]] -= to_children[e] * step;
    }
  }

  Vector carried(const Vector& x) const override { return whiten(x); }

  Vector propose(const FactorLikelihood& /*likelihood*/, const Vector& carried,
                 RandomStream& random) const override {
    return sparse().unwhiten(carried.empty() ? normals(size_of(diagonal_), random) : carried);
  }

  double log_weight(const FactorLikelihood& likelihood, const Vector& x) const override {
    double sum = 0;
    for (Index u = 0; u < size_of(x); ++u)
      sum += (likelihood.linear[u] - likelihood.precision * likelihood.rows[u] * x[u] / 2) * x[u];
    return sum;
  }

 private:
  // A Gibbs draw by perturbation and conjugate gradients (Papandreou and Yuille 2010). The whitened
  // values have precision I + L' data L, which is at least I, so the residual bounds the error.
  Vector draw_whole(const FactorLikelihood& likelihood, RandomStream& random) const {
    const Index units = size_of(diagonal_);
    Vector linear = normals(units, random), white(units);
    for (Index u = 0; u < units; ++u)
      linear[u] =
          likelihood.linear[u] + std::sqrt(likelihood.precision * likelihood.rows[u]) * linear[u];
    Vector residual = add_scaled(normals(units, random), 1, sparse().unwhiten_transposed(linear));
    Vector direction = residual;
    double squares = dot(residual, residual);
    for (Index step = 0; squares > kSolverError * kSolverError; ++step) {
      if (step > 1000 + 100 * units)
        throw std::runtime_error("The draw of a smooth spatial factor did not converge.");
      heed_interrupt();
      Vector image = sparse().unwhiten(direction);
      for (Index u = 0; u < units; ++u) image[u] *= likelihood.precision * likelihood.rows[u];
      image = add_scaled(sparse().unwhiten_transposed(std::move(image)), 1, direction);
      const double length = squares / dot(direction, image);
      add_scaled(white.data(), length, direction.data(), units);
      add_scaled(residual.data(), -length, image.data(), units);
      const double before = std::exchange(squares, dot(residual, residual));
      direction = add_scaled(residual, squares / before, direction);
    }
    return sparse().unwhiten(std::move(white));
  }

  bool is_smooth_;
  Vector diagonal_;  // of K^-1
  double log_determinant_;
};

}  // namespace

CorrelationMaker nearest_neighbours(const Process& process, Monitor& monitor) {
  return [&process,
          pattern = neighbour_pattern(process.units, process.neighbours, monitor)](Ranges range) {
    return std::make_shared<NeighbourProcess>(vecchia_of(process, pattern, range),
                                              process.is_smooth() || range.time > 0);
  };
}

}  // namespace gannet::jsdm
