#pragma once
// One cell under every draw.

#include "compute/simd/singles_math.hpp"

#include "jsdm/families/all.hpp"
#include "spatial/packs.hpp"

namespace gannet::jsdm::predict::GANNET_TARGET {

using namespace spatial::GANNET_TARGET;  // NOLINT(google-build-using-namespace)

// With every factor at its mean.
GANNET_FORMULA V linear_predictor(const Inputs& inputs, Index row, Index species, Index first) {
  const Index offsets = inputs.offset.size();
  const Index cell = offsets > inputs.rows ? row + inputs.rows * species : row;
  V sum = splat<V>(offsets == 0 ? 0.0 : inputs.offset[cell]);
  for (Index c = 0; c < inputs.covariates; ++c) {
    const Index at = first + inputs.stride * (c + inputs.covariates * species);
    sum = sum + load<V>(inputs.beta, at) * inputs.x[row + inputs.rows * c];
  }
  for (Index r = 0; r < inputs.levels.size(); ++r) {
    const Level& level = inputs.levels[r];
    const Index width = inputs.stride * level.factors;
    for (Index at = first; at < width; at += inputs.stride) {
      sum = sum + load<V>(level.loadings, at + width * species) *
                      load<V>(level.mean, at + width * level.unit[row]);
    }
  }
  return sum;
}

// Between two species' Z, through the factors that are not known.
GANNET_FORMULA V latent_covariance(const Inputs& inputs, Index row, Index a, Index b, Index first) {
  V sum = splat<V>(0);
  for (Index r = 0; r < inputs.levels.size(); ++r) {
    const Level& level = inputs.levels[r];
    const Index width = level.variance.size() == 0 ? 0 : inputs.stride * level.factors;
    for (Index at = first; at < width; at += inputs.stride) {
      sum = sum + load<V>(level.loadings, at + width * a) *
                      load<V>(level.loadings, at + width * b) *
                      load<V>(level.variance, at + width * level.unit[row]);
    }
  }
  return sum;
}

GANNET_FORMULA V latent_variance(const Inputs& inputs, Index row, Index species, Index first) {
  return load<V>(inputs.variance, first + inputs.stride * species) +
         latent_covariance(inputs, row, species, species, first);
}

// The log chance of what the visits recorded if the species is present, or of all missing it.
GANNET_OUTLINED inline V log_history(const Inputs& inputs, Index row, Index species, Index first,
                                     bool all_missed) {
  const Visits& visits = inputs.visits;
  V sum = splat<V>(0);
  for (Index k = 0; k < visits.count; ++k) {
    const double y = visits.y[row + inputs.rows * (species + inputs.species * k)];
    if (std::isnan(y)) continue;
    V link = splat<V>(0);
    for (Index a = 0; a < visits.covariates; ++a) {
      link =
          link + load<V>(visits.alpha, first + inputs.stride * (a + visits.covariates * species)) *
                     visits.design[row + inputs.rows * (k + visits.count * a)];
    }
    sum = sum + response::log_chance(y > 0 && !all_missed ? link : -link);
  }
  return sum;
}

inline bool was_seen(const Inputs& inputs, Index row, Index species) {
  for (Index k = 0; k < inputs.visits.count; ++k) {
    if (inputs.visits.y[row + inputs.rows * (species + inputs.species * k)] > 0) return true;
  }
  return false;
}

struct Expectation {
  template <typename F>
  static GANNET_OUTLINED V run(const bool& is_presence, const PredictedCell& cell, const V& link,
                               const V& variance) {
    return is_presence ? F::presence(cell, link, variance) : F::mean(cell, link, variance);
  }
};

struct PastHurdle {
  template <typename F>
  static GANNET_FORMULA V run(const PredictedCell& cell, const V& link, const V& variance,
                              const response::Hurdle<V>& hurdle) {
    return F::past_hurdle(cell, link, variance, hurdle);
  }
};

inline V expectation(const Inputs& inputs, bool is_presence, Index row, Index species, Index first,
                     const V& link) {
  const V variance = latent_variance(inputs, row, species, first);
  const Index amount = inputs.amounts.size() > 0 ? inputs.amounts[species] : -1;
  if (is_presence || amount < 0) {
    const PredictedCell cell = inputs.cell(0, inputs.trials_at(row, species), species, first);
    return response::for_family<Expectation>(inputs.family[species], is_presence, cell, link,
                                             variance);
  }
  const PredictedCell cell = inputs.cell(0, 1, amount, first);
  const V own_link = linear_predictor(inputs, row, amount, first);
  const V own_variance = latent_variance(inputs, row, amount, first);
  const response::Hurdle<V> hurdle{link, variance,
                                   latent_covariance(inputs, row, species, amount, first)};
  return response::for_family<PastHurdle>(inputs.family[amount], cell, own_link, own_variance,
                                          hurdle);
}

inline V quantity_of(const Inputs& inputs, Quantity quantity, Index row, Index species, Index first,
                     const V& link) {
  const bool is_presence = quantity != Quantity::kResponse && quantity != Quantity::kAmount;
  const V value = expectation(inputs, is_presence, row, species, first, link);
  if (quantity == Quantity::kAmount)
    return value / at_least(expectation(inputs, true, row, species, first, link), 1e-300);
  const bool uses_visits = quantity == Quantity::kRealised || quantity == Quantity::kDetected;
  if (!uses_visits || !inputs.has_visits(species)) return value;
  const V log_miss = log_history(inputs, row, species, first, true);
  if (quantity == Quantity::kDetected) return -value * expm1(log_miss);
  if (was_seen(inputs, row, species)) return splat<V>(1);
  const V missed = value * exp(log_miss);
  return missed / at_least(missed + (1.0 - value), 1e-300);
}

inline void predict_cell(const Inputs& inputs, Quantity quantity, Index row, Index species,
                         Buffer out) {
  const bool is_linear =
      quantity == Quantity::kLink ||
      (quantity == Quantity::kResponse && !properties_of(inputs.family[species]).has_latent);
  for (Index first = 0; first < inputs.stride; first += kLanes) {
    const V link = linear_predictor(inputs, row, species, first);
    store(out, first, is_linear ? link : quantity_of(inputs, quantity, row, species, first, link));
  }
}

inline void accumulate(Values values, double weight, Buffer total) {
  for (Index at = 0; at < values.size(); at += kLanes) {
    store(total, at, load<V>(total, at) + load<V>(values, at) * weight);
  }
}

inline Moments moments(Values values, Index count) {
  const Index whole = count / kLanes * kLanes;
  V sums = splat<V>(0);
  for (Index at = 0; at < whole; at += kLanes) sums = sums + load<V>(values, at);
  double sum = sum_lanes(sums);
  for (Index at = whole; at < count; ++at) sum += values[at];
  const double mean = sum / static_cast<double>(count);
  sums = splat<V>(0);
  for (Index at = 0; at < whole; at += kLanes) {
    const V deviation = load<V>(values, at) - mean;
    sums = sums + deviation * deviation;
  }
  sum = sum_lanes(sums);
  for (Index at = whole; at < count; ++at) sum += (values[at] - mean) * (values[at] - mean);
  return {mean, std::sqrt(sum / static_cast<double>(count - 1))};
}

}  // namespace gannet::jsdm::predict::GANNET_TARGET
