#include "infer/trajectory.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gannet::infer {
namespace {

constexpr double kDivergentEnergy = 1000;

double energy(const Position& position, const Vector& momentum) {
  return 0.5 * dot(momentum, momentum) - position.evaluation.value;
}

bool moves_apart(const Vector& first, const Vector& last, const Vector& momentum_sum) {
  return dot(first, momentum_sum) > 0 && dot(last, momentum_sum) > 0;
}

}  // namespace

Trajectory::Trajectory(Position start, Matrix metric, double step_size, RandomStream random)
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

void Trajectory::choose_direction() {
  const bool forwards = random_.uniform() < 0.5;
  if (forwards != forwards_) std::swap(whole_.first, whole_.last);
  forwards_ = forwards;
}

void Trajectory::kick() {
  End& end = tip();
  end.momentum = add_scaled(std::move(end.momentum), (forwards_ ? 0.5 : -0.5) * step_size_,
                            multiply_transposed(metric_, end.position.evaluation.gradient));
}

void Trajectory::begin_step() {
  kick();
  End& end = tip();
  end.position.point =
      add_scaled(std::move(end.position.point), forwards_ ? step_size_ : -step_size_,
                 multiply(metric_, end.momentum));
}

// Appends `later` to `tree`, and returns false at a U-turn. The last two checks catch one that
// falls between the halves.
bool Trajectory::join(Tree& tree, Tree later, bool favour_later) {
  const double log_weight = log_add(tree.log_weight, later.log_weight);
  const double log_chance = later.log_weight - (favour_later ? tree.log_weight : log_weight);
  if (std::log(random_.uniform()) < log_chance) tree.draw = std::move(later.draw);
  Vector sum = add_scaled(tree.momentum_sum, 1, later.momentum_sum);
  const bool going =
      moves_apart(tree.first, later.last, sum) &&
      moves_apart(tree.first, later.first, add_scaled(tree.momentum_sum, 1, later.first)) &&
      moves_apart(tree.last, later.last, add_scaled(later.momentum_sum, 1, tree.last));
  tree.depth += 1;
  tree.log_weight = log_weight;
  tree.last = std::move(later.last);
  tree.momentum_sum = std::move(sum);
  return going;
}

// Joins subtrees of equal depth, as a binary counter carries. Returns false when the end is
// reached.
bool Trajectory::grow(Tree leaf) {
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

void Trajectory::receive(Evaluation evaluation) {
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

}  // namespace gannet::infer
