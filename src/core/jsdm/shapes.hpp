#pragma once
// The thresholds of ordinal species and of shares, and their priors.
//
// An ordinal species' first threshold is 0. The logs of the gaps to the others are normal about
// means that the species share, so a class that one species lacks borrows its width from the rest.

#include "compute/matrix.hpp"
#include "jsdm/model.hpp"

namespace gannet::jsdm {

constexpr double kGapMean = -0.5, kGapMeanSd = 1;  // the prior of a class's mean log gap
constexpr GammaPrior kGapPrecision{2, 0.3};        // of the species about those means

// A share's lower threshold is normal, and the gap to its upper one lognormal.
constexpr double kShareLowerMean = -1, kShareLowerSd = 2, kShareGapMean = 1.2, kShareGapSd = 0.7;

constexpr double kLeastShapeSize = 1e-5, kMostShapeSize = 1e7;  // for single precision

// All are empty if no species has thresholds.
struct Shapes {
  Matrix thresholds;  // by threshold and species. Those that a species lacks are kNoThreshold
  Vector gap_means;
  double gap_precision = 1;
};

// The most that any species has.
Index threshold_count(const Model& model);

Shapes starting_shapes(const Model& model);
Thresholds thresholds_of(const Model& model, const Shapes& shapes, Index species);
bool is_valid(const Model& model, const Shapes& shapes);

}  // namespace gannet::jsdm
