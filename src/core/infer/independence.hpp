#pragma once

#include <memory>

#include "infer/sampling.hpp"

namespace gannet::infer {

// The multivariate t distribution, which is the proposal of independence samplers.
class Student {
 public:
  Student(Moments moments, double degrees);

  const Moments& moments() const { return moments_; }
  double degrees() const { return degrees_; }

  // The variate that standard normals and a chi-squared make.
  Vector variate(const Vector& normals, double chi_squared) const;
  // Without the constant or the determinant of the scale.
  Vector log_kernels(const std::vector<Vector>& points) const;

 private:
  Moments moments_;
  Matrix inverse_root_;
  double degrees_;
};

// Which of a chain's proposals the independence Metropolis-Hastings sampler accepts, in turn. A
// weight is the target's density, or an unbiased estimate of it, over the proposal's.
std::vector<bool> accept_in_turn(double current_log_weight, const Vector& log_weights,
                                 const Vector& uniforms);

// That sampler with a t proposal, whose moments each half of the warm-up refines by adaptive
// importance sampling. That pools the chains, so one sampler must hold them all until it ends.
// Proposals do not depend on the chain, so they are evaluated in large batches, with no gradient.
//
// Each iteration's diagnostics are its proposal's log weight, and 1 if that was accepted.
std::unique_ptr<Sampler> make_independence(LogDensity& density, const Schedule& schedule);

}  // namespace gannet::infer
