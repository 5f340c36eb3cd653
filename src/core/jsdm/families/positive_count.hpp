#pragma once
// y is negative binomial with mean exp(predictor) and an estimated size, given that it is above 0.
// It is the amount of a hurdle.

#include "jsdm/families/negative_binomial.hpp"

namespace gannet::GANNET_TARGET::response {

struct PositiveCount : NegativeBinomial {
  static constexpr const char* kName = "positive_count";
  static constexpr Variance kVariance = Variance::kNone;
  static constexpr Shape kShape = Shape::kTruncated;

  static bool can_give(double y, double /*trials*/) { return y >= 1 && y == std::floor(y); }

  // With a size of 1, the mean is 1 more than that of the whole distribution.
  static double typical_predictor(const SpeciesSummary& summary) {
    return std::log(summary.mean - 1 + 0.5 / static_cast<double>(summary.observed + 1));
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    return cell.mean;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& z) {
    const float size = cell.task.size;
    const V rate = single_exp(bounded(z));
    return (cell.y() - rate / seen(rate, size)) * size / (rate + size);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& z, const V& step) {
    return change(cell.y(), z, cell.task.size, step, cell.task.size);
  }

  // The Fisher information.
  template <typename V, typename Arrays>
  static GANNET_FORMULA V curvature(const SteppedCell<V, Arrays>& cell, const V& z) {
    const float size = cell.task.size;
    const V rate = single_exp(bounded(z)), chance = seen(rate, size);
    const V mean = rate / chance, damping = size / (rate + size);
    return mean * damping * at_least(1.0F - mean * (1.0F - chance) * damping, 0.0F);
  }

  template <typename V>
  static GANNET_FORMULA V dispersion_gain(const jsdm::DispersionTask& task, const V& y, const V& z,
                                          const V& mean, const V& residual) {
    return NegativeBinomial::dispersion_gain(task, y, z, mean, residual) +
           change(y, z, task.size, filled<V>(task.shift), task.new_size);
  }

  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& cell, const V& link, const V& variance) {
    const V zero = splat<V>(0);
    return past_hurdle(cell, link, variance, Hurdle<V>{splat<V>(40), splat<V>(1), zero});
  }

  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& /*cell*/, const V& /*link*/,
                                   const V& /*variance*/) {
    return splat<V>(1);
  }

  // The amount is 1 + exp(z) excess(z), and the excess is bounded. So exp(z) is taken into the
  // normal, which it shifts, and quadrature does the rest.
  template <typename V>
  static GANNET_OUTLINED V past_hurdle(const PredictedCell& cell, const V& link, const V& variance,
                                       const Hurdle<V>& hurdle) {
    const V slope = hurdle.covariance / at_least(variance, 1e-300);
    const V scale = 1.0 / sqrt(hurdle.variance - slope * hurdle.covariance);
    const Excess<V> excess{load<V>(cell.sizes, cell.at), (hurdle.link - slope * link) * scale,
                           slope * scale};
    const double steepness = std::fmin(largest_lane(magnitude(excess.slope)), 100.0);
    return normal_chance(hurdle.link / sqrt(hurdle.variance)) +
           exp(link + variance * 0.5) *
               average_over_normal(excess, link + variance, variance, std::fmax(steepness, 1.0));
  }

  template <typename V>
  static GANNET_OUTLINED Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    const V size = load<V>(cell.sizes, cell.at), z = at_least(link, -300.0), rate = rate_at(z);
    const V chance = CountPresence<V>{true, size}(z);
    const V mean = rate / chance, damping = size / (rate + size);
    return {count_given(Count<V>{cell.y, true, size, splat<V>(0)}, z) - log(chance),
            (cell.y - mean) * damping,
            mean * damping * at_least(1.0 - mean * (1.0 - chance) * damping, 0.0)};
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    total.add(expansion(cell, link).value);
  }

 private:
  // Times the chance of presence, given z.
  template <typename V>
  struct Excess {
    V size, intercept, slope;

    GANNET_FORMULA V operator()(const V& z) const {
      const V own = at_least(z, -15.0);
      return (1.0 / CountPresence<V>{true, size}(own)-exp(-own)) *
             normal_chance(intercept + slope * z);
    }
  };

  // The chance of a count above 0.
  template <typename V>
  static GANNET_FORMULA V seen(const V& rate, float size) {
    return -single_expm1(at_least(single_log1p(rate / size) * -size, -80.0F));
  }

  // Of the truncation alone, where the size changes.
  template <typename V>
  static GANNET_FORMULA V change(const V& y, const V& z, float size, const V& step,
                                 float new_size) {
    const V from = bounded(z), to = bounded(z + step);
    return count_gain(y, from, to - from, new_size) -
           single_log(seen(single_exp(to), new_size) / seen(single_exp(from), size));
  }
};

}  // namespace gannet::GANNET_TARGET::response
