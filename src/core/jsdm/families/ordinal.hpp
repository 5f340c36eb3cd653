#pragma once
// y is the number of the species' thresholds that Z is above. The first threshold is 0.

#include "jsdm/families/probit.hpp"
#include "jsdm/formulas/classes.hpp"
#include "jsdm/formulas/interval.hpp"

namespace gannet::GANNET_TARGET::response {

struct Ordinal : Defaults {
  static constexpr const char* kName = "ordinal";
  static constexpr Stepping kStepping = Stepping::kIntegrates;
  static constexpr Shape kShape = Shape::kClasses;

  static bool can_give(double y, double /*trials*/) {
    return y >= 0 && y <= jsdm::kMostThresholds && y == std::floor(y);
  }

  static double typical_predictor(const SpeciesSummary& summary) {
    return Probit::typical_predictor(as_presences(summary));
  }

  // A species that is always present is still told by its classes.
  static double information_share(const SpeciesSummary& summary) {
    SpeciesSummary presences = as_presences(summary);
    presences.mean = std::fmin(presences.mean, 0.5);
    return 1.2 * Probit::information_share(presences);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    const Interval<V> interval =
        interval_of(cell.task.thresholds, cell.y(), cell.mean + cell.offset);
    if (!cell.refresh && !any_below(-interval.near, kFarMean))
      return cell.mean + reflect_within(interval, cell.latent - cell.mean);
    const V drawn = draw_within(interval, cell.uniforms().first);
    if (cell.refresh) return cell.mean + drawn;
    return cell.mean + where_below(-interval.near, kFarMean, drawn,
                                   reflect_within(interval, cell.latent - cell.mean));
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& link) {
    return interval_derivative(interval_of(cell.task.thresholds, cell.y(), link));
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& link, const V& step) {
    const V y = cell.y();
    return interval_gain(interval_of(cell.task.thresholds, y, link),
                         interval_of(cell.task.thresholds, y, link + step));
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V curvature(const SteppedCell<V, Arrays>& cell, const V& link) {
    return interval_curvature(interval_of(cell.task.thresholds, cell.y(), link));
  }

  template <typename V>
  static GANNET_FORMULA V dispersion_gain(const jsdm::DispersionTask& task, const V& y, const V& z,
                                          const V& mean, const V& /*residual*/) {
    const V moved = z + mean * (task.mean_scale - 1) + task.shift;
    return interval_gain(interval_of(task.thresholds, y, z),
                         interval_of(task.new_thresholds, y, moved));
  }

  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& cell, const V& link, const V& variance) {
    const V scale = 1.0 / sqrt(variance);
    V sum = splat<V>(0);
    for (Index k = 0; k < cell.thresholds.count; ++k)
      sum = sum + normal_chance((link - threshold_of<V>(cell, k)) * scale);
    return sum;
  }

  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& cell, const V& link, const V& variance) {
    return normal_chance((link - threshold_of<V>(cell, 0)) / sqrt(variance));
  }

  template <typename V>
  static GANNET_FORMULA Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    return class_expansion(cell, static_cast<Index>(cell.y), link);
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    total.add(expansion(cell, link).value);
  }

 private:
  static SpeciesSummary as_presences(const SpeciesSummary& summary) {
    SpeciesSummary presences;
    presences.observed = summary.observed;
    presences.mean = static_cast<double>(summary.present) /
                     std::fmax(static_cast<double>(summary.observed), 1.0);
    return presences;
  }
};

}  // namespace gannet::GANNET_TARGET::response
