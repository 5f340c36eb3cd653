#pragma once
// The kernels of the queries about steps in the linear predictor. One gives each cell's answer, and
// two sum those over rows or over species.

#include "jsdm/device/kernels.cuh"

#include "jsdm/stepped.hpp"

namespace gannet::jsdm::kernels {

struct StoreMeans {
  Means means;
  Index species;
  Write out;

  GANNET_DEVICE void operator()(Index item) const {
    const RowAndColumn own(item, means.groups);
    Quad mean = means(own.row, own.column);
    for (Index j = own.column * kGroup; j < (own.column + 1) * kGroup && j < species; ++j)
      out[place_of(own.row, j, species)] = take_first(mean);
  }
};

// A cell's step is the product of its row of `by_row`, which is in blocks, and its species' entries
// of `by_species`. `out` is in blocks, with a column for each of `species`.
struct AnswerCells {
  Query query;
  CellArrays<DeviceView> cells;
  DeviceView<const StepTask> tasks;
  Range species;
  Read by_row, by_species;
  Index depth, species_stride, depth_stride;
  Write means, out;

  GANNET_DEVICE void operator()(Index item) const {
    const RowAndColumn own(item, species.size());
    const Index j = species.begin + own.column, at = place_of(own.row, j, cells.species);
    float step = 0;
    for (int a = 0; a < depth && query != Query::kCurvature; ++a) {
      step += by_row[place_of(own.row, a, depth)] *
              by_species[own.column * species_stride + a * depth_stride];
    }
    const float mean = means[at];
    const float answer =
        device::for_query<device::Stepped>(query, tasks[j].family, cells, tasks[j], at, mean, step);
    if (query == Query::kTakeStep) {
      cells.latent[at] = answer;
      means[at] = mean + step;
    } else {
      out[item] = answer;
      if (query == Query::kCurvature && tasks[j].learning_rate > 0) {
        cells.curvatures[at] = device::response::for_family<device::KeptCurvature>(
            tasks[j].family, cells, tasks[j], at, answer);
      }
    }
  }
};

// An item takes one output of one species, over a chunk of blocks. The items of a warp mostly share
// the species, and so read the same answers.
struct SumOverRows {
  Query query;
  Read answers;
  Predictors predictors;
  Index species, outputs, blocks, chunk_blocks;
  Write out;

  GANNET_DEVICE void operator()(Index item) const {
    const Index chunk = item / (species * outputs), j = item / outputs % species;
    Index a = query == Query::kDerivative ? item % outputs : 0, b = item % outputs;
    while (query == Query::kCurvature && b > a) b -= ++a;
    float sum = 0;
    for (Index block = chunk * chunk_blocks; block < (chunk + 1) * chunk_blocks && block < blocks;
         ++block) {
      const Index own = (block * species + j) * kBlockRows;
      const Index others = block * predictors.columns * kBlockRows;
      for (int i = 0; i < kBlockRows; ++i) {
        float term = answers[own + i];
        if (query != Query::kGain) term *= predictors.values[others + a * kBlockRows + i];
        if (query == Query::kCurvature) term *= predictors.values[others + b * kBlockRows + i];
        sum += term;
      }
    }
    out[item] = sum;
  }
};

struct SumOverSpecies {
  Read answers, multipliers;
  Index species, outputs;
  Write out;

  GANNET_DEVICE void operator()(Index item) const {
    const RowAndColumn own(item, outputs);
    const Index first = place_of(own.row, 0, species);
    float sum = 0;
    for (int j = 0; j < species; ++j)
      sum += answers[first + j * kBlockRows] * multipliers[own.column * species + j];
    out[item] = sum;
  }
};

}  // namespace gannet::jsdm::kernels
