#pragma once
// From a set's linear predictors to what the kernels need, and back for the derivatives.

#include <array>
#include <optional>
#include <string_view>

#include "scr/records.hpp"

namespace gannet::scr {

struct SetPredictors {
  double intercept = 0, sigma = 0, shape = 0;
};

// The logarithm of a falloff's integral over the line or the plane, and its derivatives.
struct LogIntegral {
  double value, by_sigma, by_shape;
};

// What the host knows of a detection function's shape. formulas/shapes.hpp has its falloff.
struct ShapeType {
  std::string_view name;
  bool is_separable;  // a Gaussian, which the CPU can sum by rows and columns
  double largest_log_shape;
  LogIntegral (*log_integral)(double dimensions, SetPredictors predictors);
  // In units of sigma, a distance beyond which the falloff is under exp(-depth).
  double (*reach)(const DetectionSet& set, double depth);
  void (*precompute)(DetectionSet& set) = nullptr;
};

extern const std::array<ShapeType, 6> kShapeTypes;  // in the order of ShapeKind

inline const ShapeType& shape_type(ShapeKind kind) {
  return kShapeTypes.at(static_cast<std::size_t>(kind));
}

// All that the core asks of a detector type. How it records animals is in a Stratum's tables.
struct DetectorType {
  std::string_view name;
  int dimensions;  // of what it searches; the intercept is then the hazard's integral over those
};

inline constexpr DetectorType kPoint{"none", 0}, kTransect{"transect", 1}, kPolygon{"polygon", 2};
inline constexpr std::array kDetectorTypes{kPoint, kTransect, kPolygon};

struct DetectionFunction {
  ShapeKind shape = ShapeKind::kHalfNormal;
  bool is_probability = false;  // g0 on the logit scale, or else lambda0 on the log scale
  DetectorType detector = kPoint;
};

// A set of unlimited reach, or nothing for values so extreme that the arithmetic would fail.
std::optional<DetectionSet> make_set(const DetectionFunction& function, SetPredictors predictors);

// Adds the conversion of a capped detector. False if factor * hazard could reach 1.
bool cap_set(DetectionSet& set, double factor);

// Sets the reach to a distance beyond which the hazard is under `negligible`.
void limit_reach(DetectionSet& set, ShapeKind shape, double negligible);

SetPredictors set_predictor_gradient(const DetectionFunction& function, SetPredictors predictors,
                                     const SetGradient& gradient);

}  // namespace gannet::scr
