#pragma once
// y is Z itself.

#include "jsdm/families/defaults.hpp"

namespace gannet::GANNET_TARGET::response {

struct Normal : Defaults {
  static constexpr const char* kName = "normal";
  static constexpr Variance kVariance = Variance::kEstimated;
  static constexpr bool kHasLatent = false;

  static bool can_give(double /*y*/, double /*trials*/) { return true; }
  static double typical_predictor(const SpeciesSummary& summary) { return summary.mean; }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    return cell.y() - cell.offset;
  }

  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& /*cell*/, const V& link,
                               const V& /*variance*/) {
    return link;
  }

  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& /*cell*/, const V& /*link*/,
                                   const V& /*variance*/) {
    return splat<V>(NAN);
  }

  // As a hurdle's amount, y is a log. Weighing by the amount shifts the presence by the covariance.
  template <typename V>
  static GANNET_FORMULA V past_hurdle(const PredictedCell& /*cell*/, const V& link,
                                      const V& variance, const Hurdle<V>& hurdle) {
    return exp(link + variance * 0.5 +
               log_chance((hurdle.link + hurdle.covariance) / sqrt(hurdle.variance)));
  }

  template <typename V>
  static GANNET_FORMULA Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    const V variance = load<V>(cell.variances, cell.at);
    const V derivative = (cell.y - link) / variance;
    return {derivative * (cell.y - link) * -0.5, derivative, 1.0 / variance};
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    total.add((cell.y - link) * (link - cell.y) / (load<V>(cell.variances, cell.at) * 2.0));
  }
};

}  // namespace gannet::GANNET_TARGET::response
