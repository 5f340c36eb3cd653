#pragma once
// The log-likelihood by the extended Kalman filter, with one block at one point in each SIMD lane.
// It is exact for a linear Gaussian model, and otherwise serves only to choose proposals.

#include "compute/backend.hpp"
#include "compute/monitor.hpp"
#include "ssm/plan.hpp"

namespace gannet::ssm {

class Approximation {
 public:
  // The model must outlive this.
  Approximation(const Model& model, const Backend& backend);

  // -infinity where the approximation fails, and everywhere if the model is too large for one.
  Vector evaluate(const std::vector<Vector>& points, Monitor& monitor) const;

 private:
  struct Workspace;

  void evaluate_some(HostView<const Vector> points, Workspace& space, double* values) const;

  const Model& model_;
  Backend backend_;
  bool exists_ = false;
  Staged step_;  // carries the log-likelihood, and then the mean and covariance
  Routine coupling_;
};

}  // namespace gannet::ssm
