#pragma once

#include <memory>

#include "infer/sampling.hpp"

namespace gannet::infer {

// The No-U-Turn sampler (NUTS). Each batch holds the next leapfrog step of every unfinished chain.
//
// Each kept draw's diagnostics are the step size, and the totals since warm-up of the acceptance
// rate, the leapfrog steps, the divergences and the trajectories that reached the maximum depth.
std::unique_ptr<Sampler> make_nuts(LogDensity& density, const Schedule& schedule,
                                   double target_acceptance);

}  // namespace gannet::infer
