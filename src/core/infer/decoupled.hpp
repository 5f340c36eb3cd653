#pragma once

#include <optional>
#include <vector>

#include "infer/log_density.hpp"

namespace gannet::infer {

// A normal approximation, exp(linear' b - b' precision b / 2), to all that informs a hierarchical
// model's coefficients b other than their spreads.
struct CoefficientSummary {
  Matrix precision;
  Vector linear;
  std::vector<Index> spreads;  // by coefficient, the coordinate of its log SD, or -1
};

// A hierarchical density without its funnel. The coordinates are z and then the log SDs, where
// b = mean + root * z for the mean and covariance root that the summary gives b at those SDs. That
// is the centred form where data are strong and the non-centred one where they are weak. It is only
// a change of variables: a poor summary costs speed, never correctness.
class Decoupled final : public LogDensity {
 public:
  Decoupled(LogDensity& inner, CoefficientSummary summary);

  Index dimension() const override { return inner_.dimension(); }
  std::vector<Evaluation> evaluate(const std::vector<Vector>& points, Need need) override;

 private:
  struct Conditional {
    Matrix inverse_factor;  // of the precision's lower Cholesky factor
    Vector mean, z;
  };

  std::optional<Conditional> conditional_at(const Vector& point) const;
  Vector pull_back(const Conditional& conditional, const Vector& point, Vector gradient) const;

  LogDensity& inner_;
  CoefficientSummary summary_;
  Index coefficients_;
};

}  // namespace gannet::infer
