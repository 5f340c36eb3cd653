#include "infer/nuts.hpp"

#include <utility>

#include "infer/adaptation.hpp"
#include "infer/trajectory.hpp"

namespace gannet::infer {
namespace {

// Starts further out than the posterior reaches, so that R-hat can tell when chains have not met.
Position dispersed_start(LogDensity& density, const Schedule& schedule, Index chain) {
  RandomStream random(schedule.seed, Purpose::kStart, chain, 0);
  const Vector origin(density.dimension());
  const Vector direction = standard_normals(density.dimension(), random);
  Evaluation mode = evaluate_mode(density);
  // A fall of 10 times a normal's mean one is a wall, and not a tail.
  const double floor = mode.value - 10 * (1 + static_cast<double>(density.dimension()));
  for (const double distance : {1.5, 0.5, 0.1}) {
    const Vector point = add_scaled(origin, distance, direction);
    Evaluation evaluation = density.evaluate({point}, Need::kGradient)[0];
    if (evaluation.value > floor) return {point, std::move(evaluation)};
  }
  return {origin, std::move(mode)};
}

class Chain {
 public:
  Chain(LogDensity& density, const Schedule& schedule, Index number, double target_acceptance)
      : schedule_(schedule),
        number_(number),
        adaptation_(density.dimension(), schedule.warmup, target_acceptance),
        trajectory_(start_trajectory(dispersed_start(density, schedule, number))) {}

  Index iteration() const { return iteration_; }
  bool finished() const { return iteration_ == schedule_.iterations(); }
  const Vector& wanted() const { return trajectory_.wanted(); }

  void receive(Evaluation evaluation) {
    trajectory_.receive(std::move(evaluation));
    if (!trajectory_.finished()) return;
    const Position draw = trajectory_.draw();
    if (iteration_ < schedule_.warmup) {
      adaptation_.learn(iteration_, draw.point, trajectory_.acceptance());
    } else {
      acceptance_sum_ += trajectory_.acceptance();
      steps_ += trajectory_.steps();
      divergences_ += trajectory_.diverged() ? 1 : 0;
      depth_limited_ += trajectory_.hit_depth_limit() ? 1 : 0;
    }
    if (schedule_.keeps(iteration_)) kept_.push_back(draw.evaluation.derived);
    ++iteration_;
    trajectory_ = start_trajectory(draw);
  }

  void report(NutsResult& result) {
    const auto count = static_cast<double>(schedule_.chains * schedule_.draws * schedule_.thin);
    result.chains.push_back(std::move(kept_));
    result.step_sizes.push_back(adaptation_.step_size());
    result.acceptance += acceptance_sum_ / count;
    result.mean_steps += static_cast<double>(steps_) / count;
    result.divergences += divergences_;
    result.depth_limited += depth_limited_;
  }

 private:
  Trajectory start_trajectory(Position start) const {
    return {std::move(start), adaptation_.metric(), adaptation_.step_size(),
            RandomStream(schedule_.seed, Purpose::kTrajectory, number_, iteration_)};
  }

  const Schedule& schedule_;
  Index number_;
  Index iteration_ = 0;
  Adaptation adaptation_;
  Trajectory trajectory_;
  std::vector<Vector> kept_;
  double acceptance_sum_ = 0;
  Index steps_ = 0, divergences_ = 0, depth_limited_ = 0;
};

}  // namespace

NutsResult sample_nuts(LogDensity& density, const Schedule& schedule, double target_acceptance,
                       Monitor& monitor) {
  std::vector<Chain> chains;
  chains.reserve(schedule.chains);
  for (Index i = 0; i < schedule.chains; ++i) {
    chains.emplace_back(density, schedule, i, target_acceptance);
  }
  while (true) {
    std::vector<Chain*> running;
    std::vector<Vector> points;
    Index done = 0;
    for (Chain& chain : chains) {
      done += chain.iteration();
      if (chain.finished()) continue;
      running.push_back(&chain);
      points.push_back(chain.wanted());
    }
    monitor.progress(done, schedule.iterations() * schedule.chains);
    if (running.empty()) break;
    std::vector<Evaluation> results = density.evaluate(points, Need::kGradient);
    for (Index i = 0; i < size_of(running); ++i) running[i]->receive(std::move(results[i]));
  }
  NutsResult result;
  for (Chain& chain : chains) chain.report(result);
  return result;
}

}  // namespace gannet::infer
