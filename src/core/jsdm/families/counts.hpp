#pragma once
// What the families share whose y is a count with mean exp(Z).

#include "jsdm/families/defaults.hpp"
#include "jsdm/formulas/counts.hpp"

namespace gannet::GANNET_TARGET::response {

template <bool kOverdispersed>
struct Counts : Defaults {
  static constexpr Variance kVariance = Variance::kFixed;
  static constexpr bool kHasSize = kOverdispersed;

  static bool can_give(double y, double /*trials*/) { return y >= 0 && y == std::floor(y); }

  static double typical_predictor(const SpeciesSummary& summary) {
    return std::log(summary.mean + 0.5 / static_cast<double>(summary.observed + 1));
  }

  static double information_share(const SpeciesSummary& summary, double variance) {
    const double least = 1 / static_cast<double>(summary.observed + 2);
    const double information = variance * std::fmin(std::fmax(summary.mean, least), 2.0);
    return information / (1 + information);
  }

  static bool pins_latent(const SpeciesSummary& summary, double variance) {
    return !kOverdispersed && variance * summary.mean > 100;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    return cell.mean + update_count(cell.task, cell.refresh, cell.y(), cell.mean + cell.offset,
                                    (cell.latent - cell.mean) * cell.task.observed_scale,
                                    cell.uniforms());
  }

  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& /*cell*/, const V& link, const V& variance) {
    return exp(link + variance * 0.5);
  }

  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& cell, const V& link, const V& variance) {
    return average_over_normal(CountPresence<V>{kOverdispersed, load<V>(cell.sizes, cell.at)}, link,
                               variance, 1.0);
  }

  template <typename V>
  static GANNET_FORMULA Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    return count_profile(count_in<V>(cell), link);
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& rules) {
    total.add(count_log_likelihood(count_in<V>(cell), link, rules));
  }

 private:
  template <typename V>
  static GANNET_FORMULA Count<V> count_in(const PredictedCell& cell) {
    return {cell.y, kOverdispersed, load<V>(cell.sizes, cell.at), load<V>(cell.variances, cell.at)};
  }
};

}  // namespace gannet::GANNET_TARGET::response
