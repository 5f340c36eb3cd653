#include "infer/nuts.hpp"

#include <utility>

#include "compute/archive.hpp"
#include "infer/adaptation.hpp"
#include "infer/trajectory.hpp"

namespace gannet::infer {
namespace {

// An overdispersed start, so that R-hat can tell when chains have not met.
Position dispersed_start(LogDensity& density, const Schedule& schedule, Index chain) {
  RandomStream random(schedule.seed, Purpose::kStart, chain, 0);
  const Vector origin(density.dimension());
  const Vector direction = standard_normals(density.dimension(), random);
  Evaluation mode = evaluate_mode(density);
  // A normal's log density falls by half the dimension on average. Far more marks a boundary.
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
        position_(dispersed_start(density, schedule, number)),
        trajectory_(start_trajectory()) {}

  Index iteration() const { return iteration_; }
  const Vector& wanted() const { return trajectory_.wanted(); }

  void receive(Evaluation evaluation, std::vector<Vector>& draws,
               std::vector<Vector>& diagnostics) {
    trajectory_.receive(std::move(evaluation));
    if (!trajectory_.finished()) return;
    position_ = trajectory_.draw();
    if (iteration_ < schedule_.warmup) {
      adaptation_.learn(iteration_, position_.point, trajectory_.acceptance());
    } else {
      totals_ = add_scaled(
          totals_, 1,
          {trajectory_.acceptance(), static_cast<double>(trajectory_.steps()),
           trajectory_.diverged() ? 1.0 : 0.0, trajectory_.hit_depth_limit() ? 1.0 : 0.0});
    }
    if (schedule_.keeps(iteration_)) {
      draws.push_back(position_.evaluation.derived);
      diagnostics.push_back(
          {adaptation_.step_size(), totals_[0], totals_[1], totals_[2], totals_[3]});
    }
    ++iteration_;
    trajectory_ = start_trajectory();
  }

  void restore(const Vector& state, Index iterations) {
    StateReader reader(state);
    visit(reader);
    reader.finish();
    require_saved(iteration_ == iterations && adaptation_.step_size() > 0);
    trajectory_ = start_trajectory();
  }

  template <typename Archive>
  void visit(Archive& archive) {
    archive(iteration_);
    adaptation_.visit(archive);
    archive(position_.point);
    archive(position_.evaluation.value);
    archive(position_.evaluation.gradient);
    archive.unchecked(position_.evaluation.derived);
    archive(totals_);
  }

 private:
  Trajectory start_trajectory() const {
    return {position_, adaptation_.metric(), adaptation_.step_size(),
            RandomStream(schedule_.seed, Purpose::kTrajectory, number_, iteration_)};
  }

  Schedule schedule_;
  Index number_;
  Index iteration_ = 0;
  Adaptation adaptation_;
  Position position_;
  Trajectory trajectory_;
  Vector totals_ = Vector(4);
};

class Nuts final : public Sampler {
 public:
  Nuts(LogDensity& density, const Schedule& schedule, double target_acceptance)
      : density_(density) {
    for (Index i = 0; i < schedule.chains; ++i)
      chains_.emplace_back(density, schedule, schedule.first_chain + i, target_acceptance);
  }

  Segment advance(Index iterations, Monitor& monitor) override {
    Segment made{Chains(chains_.size()), Chains(chains_.size())};
    while (true) {
      std::vector<Index> running;
      std::vector<Vector> points;
      Index done = 0;
      for (Index c = 0; c < size_of(chains_); ++c) {
        done += chains_[c].iteration();
        if (chains_[c].iteration() >= iterations) continue;
        running.push_back(c);
        points.push_back(chains_[c].wanted());
      }
      monitor.progress(done, iterations * size_of(chains_));
      if (running.empty()) return made;
      std::vector<Evaluation> results = density_.evaluate(points, Need::kGradient);
      for (Index i = 0; i < size_of(running); ++i) {
        const Index c = running[i];
        chains_[c].receive(std::move(results[i]), made.draws[c], made.diagnostics[c]);
      }
    }
  }

  std::vector<Vector> save() override {
    std::vector<Vector> states;
    for (Chain& chain : chains_) {
      StateWriter writer;
      chain.visit(writer);
      states.push_back(writer.values());
    }
    return states;
  }

  void restore(const std::vector<Vector>& states, Index iterations) override {
    require_saved(states.size() == chains_.size());
    for (Index c = 0; c < size_of(chains_); ++c) chains_[c].restore(states[c], iterations);
  }

 private:
  LogDensity& density_;
  std::vector<Chain> chains_;
};

}  // namespace

std::unique_ptr<Sampler> make_nuts(LogDensity& density, const Schedule& schedule,
                                   double target_acceptance) {
  return std::make_unique<Nuts>(density, schedule, target_acceptance);
}

}  // namespace gannet::infer
