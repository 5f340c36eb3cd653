#pragma once

#include "compute/monitor.hpp"
#include "infer/sampling.hpp"

namespace gannet::infer {

// The counts and means cover all iterations after warm-up.
struct NutsResult {
  Chains chains;
  Vector step_sizes;  // by chain
  double acceptance = 0;
  double mean_steps = 0;
  Index divergences = 0;
  Index depth_limited = 0;
};

// The No-U-Turn sampler. Each batch holds the next leapfrog step of every unfinished chain.
NutsResult sample_nuts(LogDensity& density, const Schedule& schedule, double target_acceptance,
                       Monitor& monitor);

}  // namespace gannet::infer
