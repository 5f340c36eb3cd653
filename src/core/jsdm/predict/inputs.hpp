#pragma once
// A fit's draws beside the rows to predict. Arrays are R's, with the draw as their first index, so
// a vector holds one quantity under successive draws and no loop below branches by lane.

#include "jsdm/families/family.hpp"
#include "spatial/kernels.hpp"

namespace gannet::jsdm::predict {

using spatial::Buffer;
using spatial::kLanes;  // draws are padded to a multiple of this, with copies of real ones
using spatial::Values;

enum class Quantity {
  kLink,
  kResponse,
  kPresence,
  kAmount,    // the response, where the species is present
  kRealised,  // presence, given the visits
  kDetected   // on any of the visits
};

// Empty if no species has visits, or the rows had none.
struct Visits {
  Index count = 0, covariates = 0;
  Values y;       // row, species, visit; NaN where there was none
  Values design;  // row, visit, covariate
  Values alpha;   // draw, covariate, species
};

// Under each draw, a unit's factors are independent normals.
struct Level {
  Index factors = 0;
  Index units = 0;
  Values loadings;             // draw, factor, species
  Values mean;                 // draw, factor, unit
  Values variance;             // the same, or empty if every factor is known
  HostView<const Index> unit;  // of each row
};

struct Inputs {
  Index draws = 0;
  Index stride = 0;  // the draws with their padding
  Index rows = 0;
  Index covariates = 0;
  Index species = 0;
  Values x;         // row, covariate
  Values offset;    // row, species; or one for each row; or empty
  Values trials;    // row, species; or empty for one trial in each cell
  Values beta;      // draw, covariate, species
  Values variance;  // draw, species
  Values size;      // draw, species
  HostView<const Family> family;
  HostView<const Level> levels;
  Index threshold_count = 0;
  Values thresholds;  // draw, threshold, species
  Visits visits;
  // If there are hurdles, only the first species are predicted. This has the species that holds
  // each one's amount, or -1.
  HostView<const Index> amounts;

  Index predicted() const { return amounts.size() > 0 ? amounts.size() : species; }
  bool has_visits(Index j) const { return visits.count > 0 && properties_of(family[j]).has_visits; }

  // Under the draws from `first` on.
  PredictedCell cell(double y, double cell_trials, Index j, Index first,
                     Values history = {}) const {
    return {y,
            cell_trials,
            variance,
            size,
            first + stride * j,
            {thresholds, threshold_count, first + stride * threshold_count * j, stride},
            history};
  }

  double trials_at(Index row, Index j) const {
    return trials.size() == 0 ? 1 : trials[row + rows * j];
  }
};

// Throws unless the arrays agree in size and the indices are in range.
void validate(const Inputs& inputs);

}  // namespace gannet::jsdm::predict
