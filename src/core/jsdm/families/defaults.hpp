#pragma once
// What a family of responses provides. It inherits from Defaults, and adds these.
//
// On the host:
//   kName                    as in R
//   can_give(y, trials)      whether y is a possible response
//   typical_predictor()      near the linear predictor that gives a species' mean, to start from
//   information_share()      about the share of Z's information on the coefficients that y has.
//                            It tunes the over-relaxation, and cannot make the draws wrong
// In the sweep, in single precision, for a pack of rows or a GPU thread:
//   next_latent(cell)        an update of Z that keeps its distribution given y and the predictor
// In the Hamiltonian steps of stepped.hpp, unless they hold Z:
//   derivative(), gain()     of the log-likelihood, and its change under a step
//   curvature()              if Z is integrated out or has no variance: minus its second derivative
//   information()            otherwise: an estimate of that from y alone
// In prediction, in double precision, for a pack of draws, with Z integrated out:
//   mean(), presence()       of y and of y > 0, where `variance` is that of Z and unknown factors
//   past_hurdle()            if it can be a hurdle's amount: the mean of that times the presence
//   expansion()              a concave log-likelihood, exact or near, for Newton's method
//   add_log_likelihood()     the exact one, less the terms that are free of the predictor

#include "jsdm/formulas/marginal.hpp"
#include "jsdm/formulas/noise.hpp"

namespace gannet::GANNET_TARGET::response {

using jsdm::PredictedCell;
using jsdm::Shape;
using jsdm::SpeciesSummary;
using jsdm::Stepping;
using jsdm::Variance;

// The rows of one species from `row` on, which start at `at` in the arrays.
struct CellPlace {
  Index row, species, at;
};

// `mean` is their linear predictor and `latent` their present Z, and both leave out the offset.
template <typename V, typename Arrays>
struct SweptCell {
  const Arrays& arrays;
  const jsdm::SpeciesTask& task;
  const jsdm::NoiseAddress& address;
  const CellPlace& place;
  bool refresh;  // whether to draw afresh, and not over-relax
  const V &sign, &offset, &mean, &latent;

  GANNET_FORMULA V y() const { return load_singles<V>(arrays.values, place.at); }
  GANNET_FORMULA V trials() const { return load_singles<V>(arrays.trials, place.at); }
  GANNET_FORMULA UniformPair<V> uniforms() const {
    return uniforms_at<V>(address, place.row, place.species);
  }
};

// The same rows, in a Hamiltonian step.
template <typename V, typename Arrays>
struct SteppedCell {
  const Arrays& arrays;
  const jsdm::StepTask& task;
  Index at;

  GANNET_FORMULA V sign() const { return load_singles<V>(arrays.signs, at); }
  GANNET_FORMULA V y() const { return load_singles<V>(arrays.values, at); }
  GANNET_FORMULA V trials() const { return load_singles<V>(arrays.trials, at); }
};

// The latent value of a hurdle's presence, and its covariance with that of the amount.
template <typename V>
struct Hurdle {
  V link, variance, covariance;
};

struct Defaults {
  static constexpr Variance kVariance = Variance::kUnit;
  static constexpr bool kHasLatent = true;  // otherwise Z is y itself
  static constexpr bool kIsBinary = false;  // y is held in a cell's sign alone
  static constexpr bool kHasTrials = false;
  static constexpr bool kHasSize = false;
  static constexpr bool kHasVisits = false;
  static constexpr bool kIsScaleFree = false;  // y is the same for any positive multiple of Z
  static constexpr bool kInterweaves = false;  // the variance also moves with the residuals
  static constexpr Stepping kStepping = Stepping::kHolds;
  static constexpr Shape kShape = Shape::kNone;

  static double information_share(const SpeciesSummary& /*summary*/) { return 1; }

  // A learned curvature is kept as a multiple of this, so that it follows the family's size.
  template <typename V, typename Cell>
  static GANNET_FORMULA V sharpness(const Cell& /*cell*/) {
    return filled<V>(1);
  }

  // The change in log-likelihood under the task's proposal. `z` includes the offset, and `mean`
  // does not.
  template <typename V>
  static GANNET_FORMULA V dispersion_gain(const jsdm::DispersionTask& /*task*/, const V& /*y*/,
                                          const V& /*z*/, const V& /*mean*/,
                                          const V& /*residual*/) {
    return filled<V>(0);
  }

  template <typename V>
  static GANNET_FORMULA V past_hurdle(const PredictedCell& /*cell*/, const V& /*link*/,
                                      const V& /*variance*/, const Hurdle<V>& /*hurdle*/) {
    return splat<V>(NAN);
  }
};

}  // namespace gannet::GANNET_TARGET::response
