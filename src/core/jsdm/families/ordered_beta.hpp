#pragma once
// Two thresholds decide, as for ordinal classes, whether y is 0, 1 or between. Between, it is beta
// with mean Phi(predictor), and the size is its precision (Kubinec 2023).

#include "jsdm/families/defaults.hpp"
#include "jsdm/formulas/beta.hpp"
#include "jsdm/formulas/classes.hpp"
#include "jsdm/formulas/interval.hpp"

namespace gannet::GANNET_TARGET::response {

struct OrderedBeta : Defaults {
  static constexpr const char* kName = "ordered_beta";
  static constexpr Variance kVariance = Variance::kNone;
  static constexpr bool kHasSize = true;
  static constexpr Stepping kStepping = Stepping::kCarries;
  static constexpr Shape kShape = Shape::kShares;

  static bool can_give(double y, double /*trials*/) { return y >= 0 && y <= 1; }

  static double typical_predictor(const SpeciesSummary& summary) {
    const double share = (summary.mean * static_cast<double>(summary.observed) + 0.1) /
                         static_cast<double>(summary.present + 1);
    return std::log(share / (1 - share)) / 2;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    return cell.mean;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V y = cell.y(), own = interval_derivative(interval_in(cell.task.thresholds, y, link));
    if (!has_shares(y)) return own;
    return own + if_share(y, slopes(y, link, cell.task.size).derivative);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& link, const V& step) {
    const jsdm::StepTask& task = cell.task;
    return change(cell.y(), link, task.thresholds, task.size, link + step, task.thresholds,
                  task.size);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V curvature(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V y = cell.y();
    return interval_curvature(interval_in(cell.task.thresholds, y, link)) +
           if_share(y, slopes(y, link, cell.task.size).curvature);
  }

  template <typename V, typename Cell>
  static GANNET_FORMULA V sharpness(const Cell& cell) {
    const V y = cell.y();
    return at_least(y * (1.0F - y), 0.0F) * cell.task.size + 1.0F;
  }

  // Without the terms that are free of z.
  template <typename V>
  static GANNET_FORMULA V dispersion_gain(const jsdm::DispersionTask& task, const V& y, const V& z,
                                          const V& /*mean*/, const V& /*residual*/) {
    if (task.shift == 0 && task.size == task.new_size)
      return interval_gain(interval_in(task.thresholds, y, z),
                           interval_in(task.new_thresholds, y, z));
    return change(y, z, task.thresholds, task.size, z + task.shift, task.new_thresholds,
                  task.new_size);
  }

  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& cell, const V& link, const V& variance) {
    return average_over_normal(Cover<V>{threshold_of<V>(cell, 0), threshold_of<V>(cell, 1)}, link,
                               variance, 1.2);
  }

  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& cell, const V& link, const V& variance) {
    return normal_chance((link - threshold_of<V>(cell, 0)) / sqrt(variance + 1.0));
  }

  template <typename V>
  static GANNET_OUTLINED Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    if (cell.y == 0 || cell.y == 1) return class_expansion(cell, cell.y == 0 ? 0 : 2, link);
    const Expansion<V> own = class_expansion(cell, 1, link);
    const V y = splat<V>(cell.y), decay = exp(link * link * -0.5);
    const BetaShapes<V> shapes =
        beta_shapes(link, scaled_tail(magnitude(link)) * decay, decay * 0.3989422804014327,
                    load<V>(cell.sizes, cell.at));
    const BetaSlopes<V> beta = beta_slopes<DoubleMath>(y, link, shapes);
    return {own.value + beta_kernel<DoubleMath>(y, shapes), own.derivative + beta.derivative,
            own.curvature + beta.curvature};
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    total.add(expansion(cell, link).value);
  }

 private:
  template <typename V>
  struct Cover {
    V lower, upper;

    GANNET_FORMULA V operator()(const V& link) const {
      const V full = normal_chance(link - upper);
      return full + (normal_chance(link - lower) - full) * normal_chance(link);
    }
  };

  // Responses are held at least this far from 0 and 1, unless they are those.
  static constexpr float kGap = 1e-25F;

  template <typename V>
  static GANNET_FORMULA bool has_shares(const V& y) {
    return any_below(y * (y - 1.0F), -kGap);
  }

  template <typename V>
  static GANNET_FORMULA V if_share(const V& y, const V& value, float otherwise = 0) {
    return where_below(y * (y - 1.0F), -kGap, value, filled<V>(otherwise));
  }

  template <typename V>
  static GANNET_FORMULA Interval<V> interval_in(const jsdm::Thresholds& thresholds, const V& y,
                                                const V& link) {
    return interval_of(thresholds, where_below(y * (y - 1.0F), -kGap, filled<V>(1), y * 2.0F),
                       link);
  }

  template <typename V>
  static GANNET_FORMULA BetaShapes<V> shapes_at(const V& link, float size) {
    const V distance = at_most(magnitude(link), 11.0F);
    const V decay = single_exp(distance * distance * -0.5F);
    return beta_shapes(link, decay * scaled_normal_tail(distance), decay * 0.39894228F,
                       filled<V>(size));
  }

  template <typename V>
  static GANNET_FORMULA BetaSlopes<V> slopes(const V& y, const V& link, float size) {
    return beta_slopes<SingleMath>(if_share(y, y, 0.5F), link, shapes_at(link, size));
  }

  template <typename V>
  static GANNET_FORMULA V change(const V& y, const V& link, const jsdm::Thresholds& thresholds,
                                 float size, const V& new_link,
                                 const jsdm::Thresholds& new_thresholds, float new_size) {
    const V own =
        interval_gain(interval_in(thresholds, y, link), interval_in(new_thresholds, y, new_link));
    if (!has_shares(y)) return own;
    const V share = if_share(y, y, 0.5F);
    return own + if_share(y, beta_kernel<SingleMath>(share, shapes_at(new_link, new_size)) -
                                 beta_kernel<SingleMath>(share, shapes_at(link, size)));
  }
};

}  // namespace gannet::GANNET_TARGET::response
