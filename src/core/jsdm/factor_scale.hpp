#pragma once
// A factor and its column of A are multiplied by exp(t / 2), and its loadings are divided by that.
// Its tau may be multiplied by exp(t) too, which keeps the loadings' standardised values.

#include <cmath>

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// A log density of t.
struct ScaleDensity {
  double power, scores, loadings;

  double operator()(double t) const {
    return power * t - (scores * std::exp(t) + loadings * std::exp(-t)) / 2;
  }
  double curvature() const { return std::sqrt(power * power + scores * loadings); }  // at the mode
  double mode() const {
    return std::log(power > 0 ? (power + curvature()) / scores : loadings / (curvature() - power));
  }

  // Over the normal that fits it at the mode.
  double log_weight(double t) const {
    return (*this)(t) + (curvature() * (t - mode()) * (t - mode()) - std::log(curvature())) / 2;
  }
};

class FactorScale {
 public:
  FactorScale(Chain& chain, Index level, Index column, bool moves_tau);

  // From the priors of all but the factor's own values.
  ScaleDensity density() const;

  // To all but the factor's own values.
  void apply(double t) const;

  // A new range, and a t to go with it, since the data fix little more than a spatial factor's
  // variance over its range. `log_ratio` has their priors and the proposal.
  struct Proposal {
    Index range;
    double t, log_ratio;
  };
  Proposal propose(RandomStream& random) const;

 private:
  bool has_next_delta() const { return !level_.is_exchangeable && column_ + 1 < plan_.columns.end; }

  Chain& chain_;
  const Level& level_;
  const LevelPlan& plan_;
  Index column_;
  bool moves_tau_;
  double* coupling_;  // its column of A, which has `couplings_` entries
  Index couplings_;
};

}  // namespace gannet::jsdm
