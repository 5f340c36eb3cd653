#pragma once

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
  Trajectory(Position start, Matrix metric, double step_size, RandomStream random);

  bool finished() const { return finished_; }
  const Vector& wanted() const { return tip().position.point; }
  void receive(Evaluation evaluation);

  const Position& draw() const { return whole_.draw; }
  double acceptance() const { return acceptance_sum_ / static_cast<double>(steps_); }
  Index steps() const { return steps_; }
  bool diverged() const { return diverged_; }
  bool hit_depth_limit() const { return whole_.depth == kMostDepth; }

 private:
  static constexpr int kMostDepth = 10;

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
  void choose_direction();
  void kick();
  void begin_step();
  bool join(Tree& tree, Tree later, bool favour_later);
  bool grow(Tree leaf);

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
