#pragma once
// A Gaussian process of unit variance over some units, apart from its ranges. If the units have
// times, its correlation is the product of one in space and one in time.

#include <algorithm>
#include <string>

#include "spatial/kernels.hpp"
#include "spatial/places.hpp"

namespace gannet::spatial {

// Independent units, the process itself, the nearest-neighbour Gaussian process (Datta and others
// 2016), or the modified predictive process.
enum class Method { kNone, kFull, kNearestNeighbours, kPredictiveProcess };

// Variances that should be 0, where two places coincide, are raised to these.
constexpr double kJitter = 1e-10;           // added to a correlation matrix's diagonal
constexpr double kLeastOwnVariance = 1e-6;  // of a unit given the knots

// Those that covariances.hpp lists, by number. The first is the exponential.
HostView<const Covariance> covariances();
Index covariance_named(const std::string& name);
double correlation(Index covariance, double distance, double range);

struct Ranges {
  double space = 0, time = 0;

  bool is_independent() const { return space == 0 && time == 0; }
};

// At a range of 0, only a distance of 0 has any correlation.
inline double usable(double range) { return std::max(range, 1e-100); }

struct Process {
  Method method = Method::kNone;
  Places units, knots;
  Index neighbours = 0;
  Index covariance = 0;

  bool is_smooth() const { return covariances()[covariance].is_smooth; }

  // A smooth Matern takes chords: on great circles it is not positive definite (Gneiting 2013).
  double distance(const Places& from, Index i, const Places& to, Index j) const;
  double correlation(const Places& from, Index i, const Places& to, Index j, Ranges ranges) const;
};

void validate(const Process& process, Index units);

}  // namespace gannet::spatial
