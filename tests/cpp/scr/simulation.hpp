#pragma once
// Simulated surveys, flattened as the R package would do it.

#include "scr/model.hpp"

namespace gannet::test {

enum class Detector { kProximity, kCount, kTrap, kCapped };

// Detectors are 1,000 m apart on a square grid, inside a square mesh.
struct Design {
  Detector detector = Detector::kProximity;
  scr::DetectionFunction function;
  Index sites_across = 5;
  Index cells_across = 35;
  double buffer = 3000;
  Index occasions = 4;
  Index sessions = 1;      // the third is empty
  Index classes = 1;       // with two, one animal in three has a known class
  double density = 0.006;  // for each hectare
  double lambda0 = 0.4;
  double sigma = 500;
  bool varied = true;  // effort, a density covariate and a learned response at each detector
};

// Every model has all of these, and leaves some unused.
enum Coefficient : Index {
  kDensity,
  kCovariate,
  kIntercept,
  kLearned,
  kSigma,
  kClassSigma,
  kShape,
  kMixture,
  kCoefficients
};

// Animals are detected with a half-normal hazard, whatever function the model then uses.
scr::Model simulate(const Design& design);

// Coefficients near the truth. A shape is 2.5, and a radius 250 m.
Vector plausible_point(const Design& design);

}  // namespace gannet::test
