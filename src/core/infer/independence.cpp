#include "infer/independence.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace gannet::infer {
namespace {

constexpr Index kBatch = 256;

class StudentProposal {
 public:
  // Tails as heavy in many dimensions as in few would waste most proposals.
  explicit StudentProposal(Moments moments)
      : moments_(std::move(moments)),
        whitener_(invert_lower_triangular(moments_.root)),
        degrees_(5 + static_cast<int>(moments_.mean.size())) {}

  const Moments& moments() const { return moments_; }

  Vector draw(RandomStream random) const {
    const Vector z = standard_normals(size_of(moments_.mean), random);
    const double stretch = std::sqrt(degrees_ / random.chi_squared(degrees_));
    return add_scaled(moments_.mean, stretch, multiply(moments_.root, z));
  }

  double log_density(const Vector& point) const {
    const Vector z = multiply(whitener_, add_scaled(point, -1, moments_.mean));
    return -0.5 * (degrees_ + static_cast<double>(z.size())) * std::log1p(dot(z, z) / degrees_);
  }

 private:
  Moments moments_;
  Matrix whitener_;
  int degrees_;
};

struct State {
  Vector point;
  Evaluation evaluation;
};

// Scaled to sum to 1, or all zero if every point was impossible.
Vector normalised_weights(Vector log_weights) {
  const double top = *std::max_element(log_weights.begin(), log_weights.end());
  for (double& weight : log_weights) weight = top == -kInfinity ? 0 : std::exp(weight - top);
  const double sum = std::max(1.0, std::accumulate(log_weights.begin(), log_weights.end(), 0.0));
  for (double& weight : log_weights) weight /= sum;
  return log_weights;
}

double effective_size(const Vector& weights) {
  const double squares = dot(weights, weights);
  return squares > 0 ? 1 / squares : 0;
}

class Sampler {
 public:
  Sampler(LogDensity& density, const Schedule& schedule, Monitor& monitor)
      : density_(density),
        schedule_(schedule),
        monitor_(monitor),
        proposal_(Moments::standard(density.dimension())),
        states_(schedule.chains, {Vector(density.dimension()), evaluate_mode(density)}),
        kept_(schedule.chains) {}

  IndependenceResult run(double least_efficiency) {
    // The second half of the warm-up judges, and refines again, what the first half fitted.
    for (const Range half :
         {Range{0, schedule_.warmup / 2}, Range{schedule_.warmup / 2, schedule_.warmup}}) {
      if (half.size() == 0) continue;
      const Vector weights = advance(half);
      proposal_ = StudentProposal(
          update_moments(proposal_.moments(), proposed_, weights, effective_size(weights)));
    }
    if (schedule_.warmup > 0 && result_.efficiency < least_efficiency) return result_;
    advance({schedule_.warmup, schedule_.iterations()});
    result_.chains = std::move(kept_);
    return result_;
  }

 private:
  double log_weight(const State& state) const {
    return state.evaluation.value - proposal_.log_density(state.point);
  }

  bool consider(Index chain, Index iteration, State candidate) {
    RandomStream random(schedule_.seed, Purpose::kAcceptance, chain, iteration);
    State& state = states_[chain];
    const bool accepted = std::log(random.uniform()) < log_weight(candidate) - log_weight(state);
    if (accepted) state = std::move(candidate);
    if (schedule_.keeps(iteration)) kept_[chain].push_back(state.evaluation.derived);
    return accepted;
  }

  // Runs every chain through these iterations, and returns the weights of their proposals.
  Vector advance(Range iterations) {
    const Index chains = schedule_.chains;
    const Range steps{iterations.begin * chains, iterations.end * chains};
    Vector log_weights;
    Index accepted = 0;
    proposed_.clear();
    for (Index first = steps.begin; first < steps.end; first += kBatch) {
      std::vector<Vector> points;
      for (Index step = first; step < std::min(first + kBatch, steps.end); ++step) {
        points.push_back(
            proposal_.draw({schedule_.seed, Purpose::kProposal, step % chains, step / chains}));
      }
      std::vector<Evaluation> results = density_.evaluate(points, Need::kValue);
      for (Index i = 0; i < size_of(points); ++i) {
        if (iterations.begin < schedule_.warmup) proposed_.push_back(points[i]);
        State candidate{std::move(points[i]), std::move(results[i])};
        log_weights.push_back(log_weight(candidate));
        accepted +=
            consider((first + i) % chains, (first + i) / chains, std::move(candidate)) ? 1 : 0;
      }
      monitor_.progress(first + size_of(points), schedule_.iterations() * chains);
    }
    Vector weights = normalised_weights(std::move(log_weights));
    const auto count = static_cast<double>(steps.size());
    result_.acceptance = static_cast<double>(accepted) / count;
    result_.efficiency = effective_size(weights) / count;
    result_.largest_weight = largest_magnitude(weights) * count;
    return weights;
  }

  LogDensity& density_;
  const Schedule& schedule_;
  Monitor& monitor_;
  StudentProposal proposal_;
  std::vector<State> states_;
  std::vector<Vector> proposed_;  // in the current half of the warm-up
  Chains kept_;
  IndependenceResult result_;
};

}  // namespace

IndependenceResult sample_independence(LogDensity& density, const Schedule& schedule,
                                       double least_efficiency, Monitor& monitor) {
  return Sampler(density, schedule, monitor).run(least_efficiency);
}

}  // namespace gannet::infer
