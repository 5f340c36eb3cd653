#pragma once
// The steps of a sweep of the blocked Gibbs sampler, in their order. Each keeps the joint posterior
// of the state and the cells.

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// Items of Purpose::kCommunity.
enum : Index {
  kDispersionStream,
  kRowStream,
  kNicheStream,
  kShrinkageStream,
  kGeneralisedGibbsStream
};

// Residual variances by Gibbs and interweaving, and sizes by random-walk Metropolis.
void update_dispersions(Chain& chain);

// Z by data augmentation, every level's factors by over-relaxed Gibbs, and ranges by
// Metropolis-Hastings. It applies the pending scales, which the other steps expect of it.
void update_rows(Chain& chain);

// The cells' sums. update_species() keeps them current, and update_niches() does not change them.
Sums sums_of(Chain& chain);

// Each species' psi by Gibbs, its niche and loadings by over-relaxed Gibbs, and then parameter
// expansion if its family is scale-free.
void update_species(Chain& chain, Sums& sums);

// rho by Metropolis-Hastings, and V and G by Gibbs.
void update_niches(Chain& chain, const Sums& sums);

// The deltas of the multiplicative gamma process, by Gibbs.
void update_shrinkage(Chain& chain);

// Shifts, scalings, rotations and swaps of factors that leave the linear predictor as it is.
void generalised_gibbs(Chain& chain, const Sums& sums);

void sweep(Chain& chain);

}  // namespace gannet::jsdm
