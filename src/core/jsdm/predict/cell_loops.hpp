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

// Of Z about that predictor.
GANNET_FORMULA V latent_variance(const Inputs& inputs, Index row, Index species, Index first) {
  V sum = load<V>(inputs.variance, first + inputs.stride * species);
  for (Index r = 0; r < inputs.levels.size(); ++r) {
    const Level& level = inputs.levels[r];
    const Index width = level.variance.size() == 0 ? 0 : inputs.stride * level.factors;
    for (Index at = first; at < width; at += inputs.stride) {
      const V loading = load<V>(level.loadings, at + width * species);
      sum = sum + loading * loading * load<V>(level.variance, at + width * level.unit[row]);
    }
  }
  return sum;
}

struct Expectation {
  template <typename F>
  static GANNET_FORMULA V run(Quantity quantity, const PredictedCell& cell, const V& link,
                              const V& variance) {
    return quantity == Quantity::kResponse ? F::mean(cell, link, variance)
                                           : F::presence(cell, link, variance);
  }
};

inline void predict_cell(const Inputs& inputs, Quantity quantity, Index row, Index species,
                         Buffer out) {
  const Family family = inputs.family[species];
  const bool is_linear = quantity == Quantity::kLink ||
                         (quantity == Quantity::kResponse && !properties_of(family).has_latent);
  const double trials = inputs.trials_at(row, species);
  for (Index first = 0; first < inputs.stride; first += kLanes) {
    const V link = linear_predictor(inputs, row, species, first);
    if (is_linear) {
      store(out, first, link);
      continue;
    }
    const V variance = latent_variance(inputs, row, species, first);
    const PredictedCell cell{0, trials, inputs.variance, inputs.size,
                             first + inputs.stride * species};
    store(out, first, response::for_family<Expectation>(family, quantity, cell, link, variance));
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
