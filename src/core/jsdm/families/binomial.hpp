#pragma once
// y is the number of successes in n trials, each with the chance Phi(predictor).
//
// Each trial has the latent normal of Albert and Chib (1993), and their mean Z is sufficient for
// the predictor. Every cell of a species is filled up with unobserved trials to the largest n, N.
// So Z has the one variance 1 / N, and species still share their Gram matrix.

#include "jsdm/families/probit.hpp"

namespace gannet::GANNET_TARGET::response {

struct Binomial : Defaults {
  static constexpr const char* kName = "binomial";
  static constexpr bool kHasTrials = true;
  static constexpr Stepping kStepping = Stepping::kIntegrates;

  static bool can_give(double y, double trials) {
    return y >= 0 && y == std::floor(y) && y <= trials && trials == std::floor(trials) &&
           trials <= jsdm::kMostTrials;
  }

  static double typical_predictor(const SpeciesSummary& summary) {
    return Probit::typical_predictor(by_trial(summary));
  }

  static double information_share(const SpeciesSummary& summary) {
    return Probit::information_share(by_trial(summary)) * std::fmax(summary.mean_trials, 1.0) /
           summary.most_trials;
  }

  // A Gibbs draw. The trials' own latent values are not kept, so they cannot be over-relaxed.
  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    const V y = cell.y(), trials = cell.trials(), link = cell.mean + cell.offset;
    V sum = normal_from(cell.uniforms().first) * single_sqrt(cell.task.most_trials - trials);
    jsdm::NoiseAddress address = cell.address;
    GANNET_ROLLED for (float trial = 0.5F; any_below(trial - trials, 0.0F); trial += 2) {
      address.chain += 1U << 16U;  // no chain's number reaches these bits
      const UniformPair<V> u = uniforms_at<V>(address, cell.place.row, cell.place.species);
      sum = sum + residual_of(trial, y, trials, link, u.first) +
            residual_of(trial + 1, y, trials, link, u.second);
    }
    return cell.mean + sum / cell.task.most_trials;
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V y = cell.y();
    return y * success_derivative(link) - (cell.trials() - y) * success_derivative(-link);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& link, const V& step) {
    const V y = cell.y();
    return y * success_gain(link, step) + (cell.trials() - y) * success_gain(-link, -step);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V curvature(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V y = cell.y();
    return y * success_curvature(link) + (cell.trials() - y) * success_curvature(-link);
  }

  // Of one trial.
  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& cell, const V& link, const V& variance) {
    return Probit::mean(cell, link, variance);
  }

  // The trials share the unknown factors, but each has its own residual.
  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& cell, const V& link, const V& variance) {
    const AnySuccess chance{cell.trials};
    const V shared = at_least(variance - load<V>(cell.variances, cell.at), 0.0);
    if (all_below(shared, 1e-14)) return chance(link);
    return average_over_normal(chance, link, shared, std::sqrt(2 * std::log(cell.trials + 2)));
  }

  template <typename V>
  static GANNET_OUTLINED Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    const Expansion<V> success = log_chance_expansion(link, 1.0);
    const Expansion<V> failure = log_chance_expansion(link, -1.0);
    const double failures = cell.trials - cell.y;
    return {success.value * cell.y + failure.value * failures,
            success.derivative * cell.y + failure.derivative * failures,
            success.curvature * cell.y + failure.curvature * failures};
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    total.add(log_chance(link) * cell.y + log_chance(-link) * (cell.trials - cell.y));
  }

 private:
  struct AnySuccess {
    double trials;

    template <typename V>
    GANNET_FORMULA V operator()(const V& link) const {
      const V log_failure = where_below(link, -1.0, log1p(-normal_chance(link)), log_chance(-link));
      return -expm1(log_failure * trials);
    }
  };

  static SpeciesSummary by_trial(const SpeciesSummary& summary) {
    const double trials = std::fmax(summary.mean_trials, 1.0);
    SpeciesSummary each;
    each.observed = std::lround(static_cast<double>(summary.observed) * trials);
    each.mean = summary.mean / trials;
    return each;
  }

  // Trials are numbered 0.5, 1.5 and so on, with the successes first.
  template <typename V>
  static GANNET_FORMULA V residual_of(float trial, const V& y, const V& trials, const V& link,
                                      const Uniform<V>& u) {
    const V sign = where_below(trial - y, 0.0F, filled<V>(1), filled<V>(-1));
    return where_below(trial - trials, 0.0F, sign * draw_positive(sign * link, u) - link,
                       filled<V>(0));
  }
};

}  // namespace gannet::GANNET_TARGET::response
