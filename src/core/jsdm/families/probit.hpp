#pragma once
// y is 1 if Z is above 0, and otherwise 0.

#include "jsdm/families/defaults.hpp"
#include "jsdm/formulas/probit.hpp"
#include "jsdm/formulas/truncated.hpp"

namespace gannet::GANNET_TARGET::response {

struct Probit : Defaults {
  static constexpr const char* kName = "probit";
  static constexpr bool kIsBinary = true, kIsScaleFree = true;
  static constexpr Stepping kStepping = Stepping::kIntegrates;

  static bool can_give(double y, double /*trials*/) { return y == 0 || y == 1; }

  static double typical_predictor(const SpeciesSummary& summary) {
    const double least = 0.5 / static_cast<double>(summary.observed + 1);
    return std::log((summary.mean + least) / (1 - summary.mean + least)) / 2;
  }

  static double information_share(const SpeciesSummary& summary) {
    const double least = 1 / static_cast<double>(summary.observed + 2);
    return 1.8 * std::pow(std::fmax(summary.mean * (1 - summary.mean), least), 0.72);
  }

  // The truncated normal of Albert and Chib (1993), drawn afresh or over-relaxed to its opposite
  // quantile (Neal 1995).
  template <typename V, typename Arrays>
  static GANNET_FORMULA V next_latent(const SweptCell<V, Arrays>& cell) {
    const V& sign = cell.sign;
    if (cell.refresh)
      return sign * draw_positive(sign * (cell.mean + cell.offset), cell.uniforms().first) -
             cell.offset;
    return sign * reflect_positive(sign * (cell.mean + cell.offset),
                                   at_least(sign * (cell.latent + cell.offset), 0.0F)) -
           cell.offset;
  }

  // The same without an offset or a fresh draw. `distance` is that of Z from 0.
  template <typename V>
  static GANNET_FORMULA V overrelax(const V& sign, const V& mean, const V& distance) {
    return sign * reflect_positive(sign * mean, distance);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V derivative(const SteppedCell<V, Arrays>& cell, const V& link) {
    const V sign = cell.sign();
    return sign * success_derivative(sign * link);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V gain(const SteppedCell<V, Arrays>& cell, const V& link, const V& step) {
    const V sign = cell.sign();
    return success_gain(sign * link, sign * step);
  }

  template <typename V, typename Arrays>
  static GANNET_FORMULA V curvature(const SteppedCell<V, Arrays>& cell, const V& link) {
    return success_curvature(cell.sign() * link);
  }

  template <typename V>
  static GANNET_FORMULA V mean(const PredictedCell& /*cell*/, const V& link, const V& variance) {
    return normal_chance(link / sqrt(variance));
  }

  template <typename V>
  static GANNET_FORMULA V presence(const PredictedCell& cell, const V& link, const V& variance) {
    return mean(cell, link, variance);
  }

  template <typename V>
  static GANNET_FORMULA Expansion<V> expansion(const PredictedCell& cell, const V& link) {
    return log_chance_expansion(link, cell.y > 0 ? 1.0 : -1.0);
  }

  template <typename V>
  static GANNET_FORMULA void add_log_likelihood(LogTotal<V>& total, const PredictedCell& cell,
                                                const V& link, const Rules& /*rules*/) {
    const ScaledChance<V> chance = scaled_chance(link * (cell.y > 0 ? 1.0 : -1.0));
    total.add(chance.exponent);
    total.multiply(chance.factor);
  }
};

}  // namespace gannet::GANNET_TARGET::response
