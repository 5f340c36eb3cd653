#include "jsdm/predict/summaries.hpp"

#include <algorithm>
#include <cmath>

#include "compute/aligned.hpp"
#include "compute/quantile.hpp"
#include "compute/require.hpp"

namespace gannet::jsdm::predict {
namespace {

// A species' draws are read once for this many rows.
constexpr Index kRowsTogether = 8;

void validate_summaries(const Summaries& summaries, Index cells, Index draws) {
  const auto holds = [cells](Buffer buffer, Index each) {
    return buffer.size() == 0 || buffer.size() == cells * each;
  };
  require(holds(summaries.mean, 1) && holds(summaries.sd, 1) && holds(summaries.draws, draws) &&
              summaries.quantiles.size() == cells * size_of(summaries.probabilities),
          "summaries");
  for (const double p : summaries.probabilities) require(p >= 0 && p <= 1, "a probability");
}

void summarise(Buffer values, Index draws, Index cell, const Summaries& out,
               const Kernels& kernels) {
  if (out.draws.size() > 0) std::copy_n(&values[0], draws, &out.draws[cell * draws]);
  const Moments moments = kernels.moments(read_only(values), draws);
  if (out.mean.size() > 0) out.mean[cell] = moments.mean;
  if (out.sd.size() > 0) out.sd[cell] = moments.sd;
  const Index count = size_of(out.probabilities);
  for (Index i = 0; i < count; ++i) {
    // Values with a NaN among them have no order.
    out.quantiles[cell + i * (out.quantiles.size() / count)] =
        std::isnan(moments.mean) ? moments.mean
                                 : quantile_of(&values[0], draws, out.probabilities[i]);
  }
}

void rescale(Buffer values, double centre, double scale) {
  if (centre == 0 && scale == 1) return;
  for (Index s = 0; s < values.size(); ++s) values[s] = centre + scale * values[s];
}

void predict_block(const Inputs& inputs, const Outcome& outcome, Range rows, const Summaries& out,
                   const Kernels& kernels) {
  const Index sums = outcome.weights.columns();
  AlignedVector<double> storage(inputs.stride * (1 + (sums > 0 ? rows.size() * (sums + 1) : 0)));
  const Buffer values(storage.data(), inputs.stride);
  // Sum number `sums` is the plain total.
  const auto total = [&](Index row, Index sum) {
    return values.shifted(1 + sum + (sums + 1) * (row - rows.begin));
  };
  for (Index j = 0; j < inputs.predicted(); ++j) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      kernels.predict_cell(inputs, outcome.quantity, row, j, values);
      rescale(values, outcome.centre[j], outcome.scale[j]);
      if (sums == 0) summarise(values, inputs.draws, row + inputs.rows * j, out, kernels);
      for (Index sum = 0; sum < sums; ++sum) {
        kernels.accumulate(read_only(values), outcome.weights(j, sum), total(row, sum));
      }
      if (outcome.relative) kernels.accumulate(read_only(values), 1, total(row, sums));
    }
  }
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index sum = 0; sum < sums; ++sum) {
      for (Index s = 0; outcome.relative && s < inputs.draws; ++s) {
        total(row, sum)[s] /= total(row, sums)[s];
      }
      summarise(total(row, sum), inputs.draws, row + inputs.rows * sum, out, kernels);
    }
  }
}

}  // namespace

Index columns_of(const Inputs& inputs, const Outcome& outcome) {
  return outcome.weights.columns() > 0 ? outcome.weights.columns() : inputs.predicted();
}

void predict_rows(const Inputs& inputs, const Outcome& outcome, const Summaries& summaries,
                  const Runner& runner) {
  validate(inputs);
  require(
      size_of(outcome.centre) == inputs.predicted() && size_of(outcome.scale) == inputs.predicted(),
      "the responses' scales");
  require(outcome.weights.columns() > 0 ? outcome.weights.rows() == inputs.predicted()
                                        : !outcome.relative,
          "the species' weights");
  validate_summaries(summaries, inputs.rows * columns_of(inputs, outcome), inputs.draws);
  runner.for_each(divide_up(inputs.rows, kRowsTogether), [&](Index block) {
    const Range rows{block * kRowsTogether, std::min(inputs.rows, (block + 1) * kRowsTogether)};
    predict_block(inputs, outcome, rows, summaries, runner.kernels);
  });
}

void summarise_draws(Values values, Index draws, const Summaries& summaries, const Runner& runner) {
  require(draws > 0 && values.size() % draws == 0, "draws");
  validate_summaries(summaries, values.size() / draws, draws);
  runner.for_each(values.size() / draws, [&](Index cell) {
    Vector copy(&values[cell * draws], &values[cell * draws] + draws);
    summarise(view_of(copy), draws, cell, summaries, runner.kernels);
  });
}

}  // namespace gannet::jsdm::predict
