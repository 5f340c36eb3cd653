#include "scr/detection.hpp"

#include <algorithm>
#include <cmath>

#include "compute/log_gamma.hpp"
#include "compute/special.hpp"

namespace gannet::scr {
namespace {

// Keeps the hazard at distance 0 finite.
constexpr double kLargestChance = 1 - 1e-12;

// The logarithm of the falloff's integral over the plane or the line, and its slopes.
struct LogIntegral {
  double value, by_sigma, by_shape;
};

LogIntegral annular_integral(double dimensions, double log_sigma, double radius) {
  const double peak = std::exp(-0.5 * radius * radius);
  const double mass = std::sqrt(2 * kPi) * normal_cdf(radius);
  const double unit = dimensions == 1 ? 2 * mass : 2 * kPi * (peak + radius * mass);
  const double by_radius = radius * (dimensions == 1 ? 2 * peak : 2 * kPi * mass) / unit;
  return {std::log(unit) + dimensions * log_sigma, dimensions - by_radius, by_radius};
}

// Each falloff but the annular one is the chance that some random radius exceeds the distance, so
// its integral is the mean size of the disc or interval with that radius.
LogIntegral search_integral(const DetectionFunction& function, SetPredictors predictors) {
  const double dimensions = function.search == Search::kPolygon ? 2 : 1;
  const double base = std::log(dimensions == 2 ? kPi : 2) + dimensions * predictors.sigma;
  const double z = std::exp(predictors.shape);
  const auto gamma_moment = [&](double power) {
    if (power <= -1) return LogIntegral{kInfinity, 0, 0};
    return LogIntegral{base + log_gamma(1 + power), dimensions, -power * digamma(1 + power)};
  };
  switch (function.shape) {
    case ShapeKind::kHalfNormal:
      return {base + std::log(dimensions == 2 ? 2 : std::sqrt(kPi / 2)), dimensions, 0};
    case ShapeKind::kExponential:
      return {base + std::log(dimensions), dimensions, 0};
    case ShapeKind::kHazardRate:
      return gamma_moment(-dimensions / z);
    case ShapeKind::kVariablePower:
      return gamma_moment(dimensions / z);
    case ShapeKind::kCumulativeGamma:
      return {base + (dimensions - 1) * std::log1p(1 / z), dimensions, (1 - dimensions) / (1 + z)};
    case ShapeKind::kAnnular:
      break;
  }
  return annular_integral(dimensions, predictors.sigma, z / std::exp(predictors.sigma));
}

bool is_workable(ShapeKind shape, SetPredictors predictors) {
  const double shape_limit = shape == ShapeKind::kAnnular ? 100 : 9;
  return std::abs(predictors.intercept) <= 300 && std::abs(predictors.sigma) <= 100 &&
         std::abs(predictors.shape) <= shape_limit;
}

// In units of sigma, a distance beyond which the falloff is under exp(-depth).
double scaled_reach(const DetectionSet& set, ShapeKind shape, double depth) {
  switch (shape) {
    case ShapeKind::kHalfNormal:
      return std::sqrt(2 * depth);
    case ShapeKind::kExponential:
      return depth;
    case ShapeKind::kHazardRate:  // 1 - exp(-x) < x
      return std::exp(depth / set.shape);
    case ShapeKind::kAnnular:
      return set.shape * set.inverse_sigma + std::sqrt(2 * depth);
    case ShapeKind::kCumulativeGamma:  // the Chernoff bound on a gamma variable's right tail
      return 1 + std::sqrt(2 * depth / set.shape) + depth / set.shape;
    case ShapeKind::kVariablePower:
      break;
  }
  return std::pow(depth, 1 / set.shape);
}

}  // namespace

std::optional<DetectionSet> make_set(const DetectionFunction& function, SetPredictors predictors) {
  if (!is_workable(function.shape, predictors)) return std::nullopt;
  DetectionSet set{};
  set.inverse_sigma = std::exp(-predictors.sigma);
  set.shape = std::exp(predictors.shape);
  set.squared_reach = kInfinity;
  if (function.shape == ShapeKind::kCumulativeGamma) {
    set.log_gamma_shape = log_gamma(set.shape);
    set.digamma_shape = digamma(set.shape);
  }
  if (function.is_probability) {
    set.intercept = std::min(logistic(predictors.intercept), kLargestChance);
    set.log_intercept = std::log(set.intercept);
    set.log_peak = std::log(-std::log1p(-set.intercept));
    set.conversions = 1;
    set.first_factor = 1;
    return set;
  }
  set.log_intercept = predictors.intercept;
  if (function.search != Search::kNone) {
    set.log_intercept -= search_integral(function, predictors).value;
  }
  set.intercept = std::exp(set.log_intercept);
  set.log_peak = set.log_intercept;
  if (!std::isfinite(set.log_intercept)) return std::nullopt;
  return set;
}

bool cap_set(DetectionSet& set, double factor) {
  const double chance = factor * std::exp(set.log_peak);
  if (!(chance > 0 && chance < kLargestChance)) return false;
  (set.conversions == 0 ? set.first_factor : set.second_factor) = factor;
  set.conversions += 1;
  set.log_intercept += std::log(factor);
  set.log_peak = std::log(-std::log1p(-chance));
  return true;
}

void limit_reach(DetectionSet& set, ShapeKind shape, double negligible) {
  const double depth = std::max(set.log_peak - std::log(negligible), 1.0);
  const double reach = scaled_reach(set, shape, depth) / set.inverse_sigma;
  set.squared_reach = reach * reach;
}

SetPredictors predictor_slopes_of_set(const DetectionFunction& function, SetPredictors predictors,
                                      const SetGradient& gradient) {
  SetPredictors slopes{gradient.intercept, gradient.sigma, gradient.shape};
  if (function.is_probability) slopes.intercept *= logistic(-predictors.intercept);
  if (function.search != Search::kNone) {
    const LogIntegral integral = search_integral(function, predictors);
    slopes.sigma -= gradient.intercept * integral.by_sigma;
    slopes.shape -= gradient.intercept * integral.by_shape;
  }
  return slopes;
}

}  // namespace gannet::scr
