#pragma once

#include <optional>
#include <vector>

#include "infer/log_density.hpp"

namespace gannet::infer {

// A Laplace approximation, exp(linear' b - b' precision b / 2), to the likelihood and priors of a
// hierarchical model's coefficients b, apart from the priors of its random effects.
struct CoefficientSummary {
  Matrix precision;
  Vector linear;
  std::vector<Index> spreads;  // by coefficient, the coordinate of its log SD, or -1
};

// A partially non-centred parameterisation, which removes a hierarchical model's funnel. The
// coordinates are z and then the log SDs, where b = mean + root * z for the conditional mean and
// covariance root that the approximation gives b at those SDs. That is the centred form where data
// are strong and the non-centred one where they are weak. A poor approximation costs only speed.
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
  Vector chain_rule(const Conditional& conditional, const Vector& point, Vector gradient) const;

  LogDensity& inner_;
  CoefficientSummary summary_;
  Index coefficients_;
};

}  // namespace gannet::infer
