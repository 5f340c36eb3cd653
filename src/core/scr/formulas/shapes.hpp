#pragma once
// How detection falls with distance. V is a pack of cells on the CPU and one cell on the GPU.
// Callers use only some members of a Falloff, and the compiler drops the rest.

#include "scr/formulas/incomplete_gamma.hpp"
#include "scr/formulas/series.hpp"

namespace gannet::scr::GANNET_TARGET {

template <typename V>
struct Falloff {
  V value, log_value;
  V by_sigma, by_shape, by_distance;  // derivatives of log_value by their logarithms
};

// log(distance / sigma), kept finite at distance 0.
template <typename V>
GANNET_FORMULA V log_scaled_distance(const DetectionSet& set, const V& squared) {
  return log_of_normal(at_least(squared * (set.inverse_sigma * set.inverse_sigma), 1e-300)) * 0.5;
}

struct HalfNormal {
  static constexpr bool kHasShape = false;
  template <typename V>
  static GANNET_FORMULA Falloff<V> at(const DetectionSet& set, const V& squared) {
    const V log_value = squared * (-0.5 * set.inverse_sigma * set.inverse_sigma);
    return {exp(log_value), log_value, log_value * -2.0, splat<V>(0), log_value * 2.0};
  }
};

struct Exponential {
  static constexpr bool kHasShape = false;
  template <typename V>
  static GANNET_FORMULA Falloff<V> at(const DetectionSet& set, const V& squared) {
    const V log_value = sqrt(squared) * -set.inverse_sigma;
    return {exp(log_value), log_value, -log_value, splat<V>(0), log_value};
  }
};

struct HazardRate {
  static constexpr bool kHasShape = true;
  template <typename V>
  static GANNET_FORMULA Falloff<V> at(const DetectionSet& set, const V& squared) {
    // Beyond a rate of exp(4) the value is 1 to the last digit.
    const V log_rate = at_most(log_scaled_distance(set, squared) * -set.shape, 4.0);
    const V rate = exp(log_rate);
    const V ratio = probability_per_hazard(rate);
    const V value = at_most(rate * ratio, 1.0);
    const V derivative = (1.0 - value) / ratio;
    return {value, log_rate + log_near_one(ratio), derivative * set.shape, derivative * log_rate,
            derivative * -set.shape};
  }
};

struct Annular {
  static constexpr bool kHasShape = true;
  template <typename V>
  static GANNET_FORMULA Falloff<V> at(const DetectionSet& set, const V& squared) {
    const V distance = sqrt(squared) * set.inverse_sigma;
    const double radius = set.shape * set.inverse_sigma;
    const V offset = distance - radius;
    const V log_value = offset * offset * -0.5;
    return {exp(log_value), log_value, offset * offset, offset * radius, -offset * distance};
  }
};

struct CumulativeGamma {
  static constexpr bool kHasShape = true;
  template <typename V>
  static GANNET_FORMULA Falloff<V> at(const DetectionSet& set, const V& squared) {
    const UpperGamma<V> q = upper_gamma(set.shape, set.log_gamma_shape, set.digamma_shape,
                                        sqrt(squared) * (set.shape * set.inverse_sigma));
    return {exp(q.log_value), q.log_value, -q.by_log_x, q.by_a * set.shape + q.by_log_x,
            q.by_log_x};
  }
};

struct VariablePower {
  static constexpr bool kHasShape = true;
  template <typename V>
  static GANNET_FORMULA Falloff<V> at(const DetectionSet& set, const V& squared) {
    // The cap keeps the derivatives finite where the value has long been zero.
    const V log_power = at_most(log_scaled_distance(set, squared) * set.shape, 600.0);
    const V power = exp(log_power);
    return {exp(-power), -power, power * set.shape, -power * log_power, power * -set.shape};
  }
};

// Returns Make<Shape>::make(arguments...) for the shape of that kind.
template <template <typename> class Make, typename... Arguments>
auto make_for_shape(ShapeKind kind, Arguments&... arguments) {
  switch (kind) {
    case ShapeKind::kHalfNormal:
      return Make<HalfNormal>::make(arguments...);
    case ShapeKind::kHazardRate:
      return Make<HazardRate>::make(arguments...);
    case ShapeKind::kExponential:
      return Make<Exponential>::make(arguments...);
    case ShapeKind::kAnnular:
      return Make<Annular>::make(arguments...);
    case ShapeKind::kCumulativeGamma:
      return Make<CumulativeGamma>::make(arguments...);
    case ShapeKind::kVariablePower:
      return Make<VariablePower>::make(arguments...);
  }
  throw std::invalid_argument("Unknown detection function.");
}

}  // namespace gannet::scr::GANNET_TARGET
