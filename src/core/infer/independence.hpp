#pragma once

#include "compute/monitor.hpp"
#include "infer/sampling.hpp"

namespace gannet::infer {

// Weights are the density over the proposal's, scaled to a mean of 1.
struct IndependenceResult {
  Chains chains;  // empty if the warm-up showed that the proposal is too poor
  double acceptance = 0;
  double efficiency = 0;      // 1 / mean squared weight: 1 for a perfect proposal
  double largest_weight = 0;  // about the longest stay at one point that can be expected
};

// Independence Metropolis with a multivariate t proposal, whose moments the warm-up refines by
// importance sampling. Proposals do not depend on the chain, so they are evaluated in large batches
// and need no gradient. It gives up after warm-up if the efficiency is below `least_efficiency`.
IndependenceResult sample_independence(LogDensity& density, const Schedule& schedule,
                                       double least_efficiency, Monitor& monitor);

}  // namespace gannet::infer
