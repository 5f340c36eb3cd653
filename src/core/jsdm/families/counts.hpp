#pragma once
// What the families share whose y is a count with mean exp(Z).

#include "jsdm/families/defaults.hpp"
#include "jsdm/formulas/counts.hpp"

namespace gannet::GANNET_TARGET::response {

template <bool kOverdispersed>
struct Counts : Defaults {
  static constexpr Variance kVariance = Variance::kFixed;
  static constexpr bool kHasSize = kOverdispersed;
  static constexpr Stepping kStepping = Stepping::kCarries;

  static bool can_give(double y, double /*trials*/) { return y >= 0 && y == std::floor(y); }

  static double typical_predictor(const SpeciesSummary& summary) {
    return std::log(summary.mean + 0.5 / static_cast<double>(summary.observed + 1));
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    if (cell.task.sd == 0) return cell.mean;
    const V y = cell.y();
    const V residual =
        where_below(y, cell.task.free_below, (cell.latent - cell.mean) * cell.task.observed_scale,
                    load_singles<V>(cell.arrays.latent, cell.place.at) - cell.mean);
    return cell.mean +
           update_count(cell.task, y, cell.mean + cell.offset, residual, cell.uniforms());
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& z) {
    const V expected = single_exp(bounded(z));
    if constexpr (!kOverdispersed) return cell.y() - expected;
    return (cell.y() - expected) * cell.task.size / (expected + cell.task.size);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& z, const V& step) {
    return count_gain(cell.y(), z, step, kOverdispersed ? cell.task.size : 0);
  }

  // Its mean is the Fisher information, whatever Z is.
  template <typename V>
  static GANNET_FORMULA V information(const jsdm::StepTask& task, const V& y) {
    if constexpr (kOverdispersed) return y * task.size / (at_least(y - 1.0F, 0.0F) + task.size);
    return y;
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
