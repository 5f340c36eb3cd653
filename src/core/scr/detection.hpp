#pragma once
// From a set's linear predictors to what the kernels need, and back for the derivatives.

#include <optional>

#include "scr/records.hpp"

namespace gannet::scr {

// In a search, the intercept is the number of detections expected if everything were searched.
enum class Search { kNone, kPolygon, kTransect };

struct DetectionFunction {
  ShapeKind shape = ShapeKind::kHalfNormal;
  bool is_probability = false;  // g0 on the logit scale, or else lambda0 on the log scale
  Search search = Search::kNone;
};

struct SetPredictors {
  double intercept = 0, sigma = 0, shape = 0;
};

// A set of unlimited reach, or nothing for values so extreme that the arithmetic would fail.
std::optional<DetectionSet> make_set(const DetectionFunction& function, SetPredictors predictors);

// Scales the hazard by `factor` and takes that as a probability. False if it could reach 1.
bool cap_set(DetectionSet& set, double factor);

// Sets the reach to a distance beyond which the hazard is under `negligible`.
void limit_reach(DetectionSet& set, ShapeKind shape, double negligible);

SetPredictors predictor_slopes_of_set(const DetectionFunction& function, SetPredictors predictors,
                                      const SetGradient& gradient);

}  // namespace gannet::scr
