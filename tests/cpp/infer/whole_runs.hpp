#pragma once
// Runs a sampler from start to end, and sums up its diagnostics.

#include <algorithm>
#include <cmath>

#include "infer/independence.hpp"
#include "infer/nuts.hpp"

namespace gannet::infer {

struct NutsResult {
  Chains chains;
  double acceptance = 0, mean_steps = 0, divergences = 0, depth_limited = 0;
};

inline NutsResult sample_nuts(LogDensity& density, const Schedule& schedule, double acceptance,
                              Monitor& monitor) {
  const Segment made =
      make_nuts(density, schedule, acceptance)->advance(schedule.iterations(), monitor);
  const auto count = static_cast<double>(schedule.chains * schedule.draws * schedule.thin);
  Vector totals(5);
  for (const std::vector<Vector>& diagnostics : made.diagnostics)
    totals = add_scaled(totals, 1, diagnostics.back());
  return {made.draws, totals[1] / count, totals[2] / count, totals[3], totals[4]};
}

// The weights are those after warm-up, scaled to a mean of 1.
struct IndependenceResult {
  Chains chains;
  double acceptance = 0, efficiency = 0, largest_weight = 0;
};

inline IndependenceResult sample_independence(LogDensity& density, const Schedule& schedule,
                                              Monitor& monitor) {
  const Segment made =
      make_independence(density, schedule)->advance(schedule.iterations(), monitor);
  const auto count = static_cast<double>(schedule.chains * schedule.draws * schedule.thin);
  double accepted = 0, mean = 0, mean_square = 0, largest = 0;
  for (const std::vector<Vector>& diagnostics : made.diagnostics) {
    for (Index i = schedule.warmup; i < size_of(diagnostics); ++i) {
      const double weight = std::exp(diagnostics[i][0]);
      accepted += diagnostics[i][1] / count;
      mean += weight / count;
      mean_square += weight * weight / count;
      largest = std::max(largest, weight);
    }
  }
  return {made.draws, accepted, mean * mean / mean_square, largest / mean};
}

}  // namespace gannet::infer
