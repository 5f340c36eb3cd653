#pragma once
// The kernels of the queries about visits. One gives each cell's answers, and one sums them.

#include "jsdm/device/kernels.cuh"

#include "jsdm/visits.hpp"

namespace gannet::jsdm::kernels {

// A cell's scores, which lie a block's rows apart.
struct CellScores {
  Write values;
  Index first;

  GANNET_FORMULA void clear(Index a) const { values[first + a * kBlockRows] = 0; }
  GANNET_FORMULA void add(Index a, float x) const { values[first + a * kBlockRows] += x; }
  GANNET_FORMULA void scale(Index a, float x) const { values[first + a * kBlockRows] *= x; }
};

// `out` is in blocks, with a column for each of `species` and each of their dimensions. The first
// of a species' columns takes its log-likelihood.
struct AnswerVisits {
  Query query;
  CellArrays<DeviceView> cells;
  Range species;
  Read coefficients, means;
  Write out;

  GANNET_DEVICE void operator()(Index item) const {
    const RowAndColumn own(item, species.size());
    const Index j = species.begin + own.column, at = place_of(own.row, j, cells.species);
    const Index dimension = cells.visits.covariates + 1;
    const CellScores scores{out,
                            place_of(own.row, own.column * dimension, species.size() * dimension)};
    const float mean = query == Query::kTakeStep ? 0 : means[at];
    const float answer = device::visit_terms(query, cells, {own.row, j, at}, mean, coefficients,
                                             own.column * dimension, scores);
    if (query == Query::kTakeStep) cells.misses[at] = answer;
    if (query == Query::kGain) out[scores.first] = answer;
  }
};

// An item takes one output of one species, over a chunk of blocks.
struct SumVisits {
  Query query;
  Read answers;
  Index species, dimension, outputs, blocks, chunk_blocks;
  Write out;

  GANNET_DEVICE void operator()(Index item) const {
    const Index chunk = item / (species * outputs), j = item / outputs % species;
    Index a = query == Query::kDerivative ? item % outputs : 0, b = item % outputs;
    while (query == Query::kCurvature && b > a) b -= ++a;
    float sum = 0;
    for (Index block = chunk * chunk_blocks; block < (chunk + 1) * chunk_blocks && block < blocks;
         ++block) {
      const Index own = (block * species + j) * dimension * kBlockRows;
      for (int i = 0; i < kBlockRows; ++i) {
        const float term = answers[own + a * kBlockRows + i];
        sum += query == Query::kCurvature ? term * answers[own + b * kBlockRows + i] : term;
      }
    }
    out[item] = sum;
  }
};

}  // namespace gannet::jsdm::kernels
