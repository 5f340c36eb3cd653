#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "infer/sampling.hpp"

namespace gannet::infer {

struct Position {
  Vector point;
  Evaluation evaluation;
};

// One transition of the multinomial No-U-Turn sampler (Hoffman and Gelman 2014; Betancourt 2017).
// It never calls the density: it says which point it wants and is given the result, so that the
// leapfrog steps of all chains can share a batch. A stack of subtrees replaces the recursion.
class Trajectory {
 public:
  // `metric` is a square root of the covariance that the momentum is scaled to.
  Trajectory(Position start, Matrix metric, double step_size, RandomStream random)
      : metric_(std::move(metric)),
        step_size_(step_size),
        random_(random),
        back_{std::move(start), standard_normals(metric_.rows(), random_)},
        front_(back_),
        start_energy_(energy(back_.position, back_.momentum)),
        whole_{0, 0, back_.momentum, back_.momentum, back_.momentum, back_.position} {
    choose_direction();
    begin_step();
  }

  bool finished() const { return finished_; }
  const Vector& wanted() const { return tip().position.point; }

  void receive(Evaluation evaluation) {
    ++steps_;
    End& end = tip();
    end.position.evaluation = std::move(evaluation);
    if (end.position.evaluation.possible()) kick();
    const double log_weight = start_energy_ - energy(end.position, end.momentum);
    diverged_ = !(log_weight > -kDivergentEnergy);
    if (!diverged_) acceptance_sum_ += std::min(1.0, std::exp(log_weight));
    finished_ =
        diverged_ || !grow({0, log_weight, end.momentum, end.momentum, end.momentum, end.position});
    if (!finished_) begin_step();
  }

  const Position& draw() const { return whole_.draw; }
  double acceptance() const { return acceptance_sum_ / static_cast<double>(steps_); }
  Index steps() const { return steps_; }
  bool diverged() const { return diverged_; }
  bool hit_depth_limit() const { return whole_.depth == kMostDepth; }

 private:
  static constexpr int kMostDepth = 10;
  static constexpr double kDivergentEnergy = 1000;

  static double energy(const Position& position, const Vector& momentum) {
    return 0.5 * dot(momentum, momentum) - position.evaluation.value;
  }

  static bool no_u_turn(const Vector& first, const Vector& last, const Vector& momentum_sum) {
    return dot(first, momentum_sum) > 0 && dot(last, momentum_sum) > 0;
  }

  struct End {
    Position position;
    Vector momentum;
  };

  // A stretch of the trajectory. `first` and `last` are momenta, in the order of building.
  struct Tree {
    int depth = 0;
    double log_weight = 0;
    Vector first, last, momentum_sum;
    Position draw;
  };

  const End& tip() const { return forwards_ ? front_ : back_; }
  End& tip() { return forwards_ ? front_ : back_; }

  void choose_direction() {
    const bool forwards = random_.uniform() < 0.5;
    if (forwards != forwards_) std::swap(whole_.first, whole_.last);
    forwards_ = forwards;
  }

  // Half a leapfrog step of the momentum.
  void kick() {
    End& end = tip();
    end.momentum = add_scaled(std::move(end.momentum), (forwards_ ? 0.5 : -0.5) * step_size_,
                              multiply_transposed(metric_, end.position.evaluation.gradient));
  }

  void begin_step() {
    kick();
    End& end = tip();
    end.position.point =
        add_scaled(std::move(end.position.point), forwards_ ? step_size_ : -step_size_,
                   multiply(metric_, end.momentum));
  }

  // Appends `later` to `tree`, by uniform or biased progressive sampling, and returns false at a
  // U-turn. The last two checks catch one that falls between the halves.
  bool join(Tree& tree, Tree later, bool favour_later) {
    const double log_weight = log_add(tree.log_weight, later.log_weight);
    const double log_chance = later.log_weight - (favour_later ? tree.log_weight : log_weight);
    if (std::log(random_.uniform()) < log_chance) tree.draw = std::move(later.draw);
    Vector sum = add_scaled(tree.momentum_sum, 1, later.momentum_sum);
    const bool going =
        no_u_turn(tree.first, later.last, sum) &&
        no_u_turn(tree.first, later.first, add_scaled(tree.momentum_sum, 1, later.first)) &&
        no_u_turn(tree.last, later.last, add_scaled(later.momentum_sum, 1, tree.last));
    tree.depth += 1;
    tree.log_weight = log_weight;
    tree.last = std::move(later.last);
    tree.momentum_sum = std::move(sum);
    return going;
  }

  // Doubling: joins subtrees of equal depth. Returns false when the trajectory ends.
  bool grow(Tree leaf) {
    while (!pending_.empty() && pending_.back().depth == leaf.depth) {
      Tree earlier = std::move(pending_.back());
      pending_.pop_back();
      if (!join(earlier, std::move(leaf), false)) return false;
      leaf = std::move(earlier);
    }
    if (leaf.depth < whole_.depth) {
      pending_.push_back(std::move(leaf));
      return true;
    }
    if (!join(whole_, std::move(leaf), true) || hit_depth_limit()) return false;
    choose_direction();
    return true;
  }

  Matrix metric_;
  double step_size_;
  RandomStream random_;
  End back_, front_;
  double start_energy_;
  Tree whole_;
  std::vector<Tree> pending_;
  bool forwards_ = true;
  bool finished_ = false;
  bool diverged_ = false;
  Index steps_ = 0;
  double acceptance_sum_ = 0;
};

}  // namespace gannet::infer
