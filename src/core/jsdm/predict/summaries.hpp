#pragma once
// Predictions for rows by species, reduced over the draws as they are made.

#include "compute/matrix.hpp"
#include "jsdm/predict/runner.hpp"

namespace gannet::jsdm::predict {

// What is predicted: a quantity for each species, or weighted sums of those over the species.
struct Outcome {
  Quantity quantity = Quantity::kResponse;
  Vector centre, scale;   // undo each species' standardising
  Matrix weights;         // species, sum; without columns to keep the species apart
  bool relative = false;  // whether each sum is divided by the plain total
};

// Where to put what is wanted of each cell (row, then species or sum). Any may be empty.
struct Summaries {
  Buffer mean, sd;
  Vector probabilities;
  Buffer quantiles;  // cell, probability; as R's default type
  Buffer draws;      // draw, cell
};

Index columns_of(const Inputs& inputs, const Outcome& outcome);

void predict_rows(const Inputs& inputs, const Outcome& outcome, const Summaries& summaries,
                  const Runner& runner);

// The same summaries of `values`, which is draws by cells.
void summarise_draws(Values values, Index draws, const Summaries& summaries, const Runner& runner);

}  // namespace gannet::jsdm::predict
