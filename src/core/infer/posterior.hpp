#pragma once

#include <vector>

#include "infer/distribution.hpp"
#include "infer/log_density.hpp"

namespace gannet::infer {

enum class Link { kIdentity, kLog, kLogit };

// The distribution is that of the coefficient's inverse link, truncated to the link's range.
struct Prior {
  Distribution distribution;
  Link link = Link::kIdentity;
  // If not negative, the coefficient is instead normal about zero, and this one is its log SD.
  Index spread = -1;
};

// A likelihood times its priors, on an unbounded scale. Priors past the likelihood's coefficients
// are of random effects' SDs. The derived values are all coefficients, then the likelihood's.
//
// A coefficient whose prior is bounded is softly clamped, so it equals its coordinate away from the
// bounds and no sampler meets a boundary. Distribution::from_coordinate() cannot serve here: it has
// no link, and would bend the scale on which the mode's Hessian gives standard errors.
class Posterior final : public LogDensity {
 public:
  Posterior(LogDensity& likelihood, std::vector<Prior> priors);

  Index dimension() const override { return size_of(priors_); }
  std::vector<Evaluation> evaluate(const std::vector<Vector>& points, Need need) override;

 private:
  Evaluation combine(const Vector& point, Vector coefficients, const Evaluation& likelihood,
                     Need need) const;

  LogDensity& likelihood_;
  std::vector<Prior> priors_;
  std::vector<Interval> bounds_;  // on the link scale
};

}  // namespace gannet::infer
