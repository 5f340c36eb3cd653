#pragma once
// The hazard of one site and set, and its derivatives.

#include "scr/formulas/distance.hpp"
#include "scr/formulas/shapes.hpp"

namespace gannet::scr::GANNET_TARGET {

template <typename V>
struct Hazard {
  Falloff<V> falloff;
  V value;
  V gain;                // value / (intercept * falloff * the conversions' factors)
  V by_falloff, by_cap;  // derivatives of log(value) by their logarithms
};

template <typename V>
GANNET_FORMULA void convert(Hazard<V>& hazard, double factor) {
  const V probability = hazard.value * factor;
  const V gain = hazard_per_probability(probability);
  hazard.value = probability * gain;
  hazard.gain = hazard.gain * gain;
  hazard.by_cap = 1.0 / ((1.0 - probability) * gain);
  hazard.by_falloff = hazard.by_falloff * hazard.by_cap;
}

template <typename Shape, typename V>
GANNET_FORMULA Hazard<V> hazard_of(const DetectionSet& set, const V& squared) {
  // Built in place: GCC keeps a record that is copied whole in memory, with its unused members.
  Hazard<V> hazard{Shape::at(set, squared), splat<V>(0), splat<V>(1), splat<V>(1), splat<V>(1)};
  hazard.value = hazard.falloff.value * set.intercept;
  GANNET_ROLLED for (Index step = 0; step < set.conversions; ++step) {
    convert(hazard, step == 0 ? set.first_factor : set.second_factor);
  }
  return hazard;
}

template <typename Shape, typename V, typename Args>
GANNET_FORMULA Hazard<V> hazard_at(const Args& args, const Site& site, const DetectionSet& set,
                                   Index cell) {
  return hazard_of<Shape>(set, squared_distance<V>(args, site, cell));
}

// Stays exact where the hazard itself underflows, as it does at a far recapture.
template <typename V>
GANNET_FORMULA V log_hazard(const Hazard<V>& hazard, const DetectionSet& set) {
  const V plain = hazard.falloff.log_value + set.log_intercept;
  return set.conversions == 0 ? plain : plain + log_near_one(hazard.gain);
}

// `adjoint` is the derivative of the objective by the hazard's logarithm. `out` has the members of
// a SetGradient.
template <typename Shape, typename V, typename Args, typename Gradient>
GANNET_FORMULA void add_hazard_gradient(const Args& args, const Site& site, const DetectionSet& set,
                                        Index cell, const Hazard<V>& hazard, V adjoint,
                                        Gradient&& out) {
  if (set.conversions > 0) {
    out.cap += sum_lanes(adjoint * hazard.by_cap);
    adjoint = adjoint * hazard.by_falloff;
  }
  out.intercept += sum_lanes(adjoint);
  out.sigma += sum_lanes(adjoint * hazard.falloff.by_sigma);
  if constexpr (Shape::kHasShape) out.shape += sum_lanes(adjoint * hazard.falloff.by_shape);
  if (args.distances.derivatives.size() > 0) {
    out.resistance += sum_lanes(adjoint * hazard.falloff.by_distance *
                                load<V>(args.distances.derivatives, site.table + cell));
  }
}

}  // namespace gannet::scr::GANNET_TARGET
