#pragma once
// The steps of a sweep of the blocked Gibbs sampler, in their order. Each keeps the joint posterior
// of the state and the cells.

#include "jsdm/state.hpp"

namespace gannet::jsdm {

class SpeciesLikelihood;

// Items of Purpose::kCommunity.
enum : Index {
  kDispersionStream,
  kRowStream,
  kNicheStream,
  kShrinkageStream,
  kGeneralisedGibbsStream,
  kHamiltonianStream,
  kDescriptionStream,
  kDominantStream,
  kShapeStream,
  kDetectionStream,
  kAxisStream,
  kNicheTermStream,
  kDominantShareStream
};

// These two come only with update_hamiltonian(), since they too integrate Z out. The first moves
// the coefficients of detection, by Hamiltonian Monte Carlo, and their community's distribution.
// The second moves thresholds, and the sizes of the families that have a Shape.
void update_detection(Chain& chain);
void update_shapes(Chain& chain);

// The precision of a species whose shares dominate a factor of the level in the cells, likewise.
void update_dominant_shares(Chain& chain);

// The species, as the cells' queries about steps see them.
std::vector<StepTask> step_tasks(const Chain& chain);

// Hamiltonian Monte Carlo on the responses' own likelihood, in every sweep if there are counts and
// otherwise now and then. It moves the coefficients of all species but the normal, and any level
// that has a `hamiltonian_period`. An integrated Z must then be drawn afresh.
void update_hamiltonian(Chain& chain);

// Its parts for one level. The first has the ranges too, by the surrogate data of Murray and Adams
// (2010). The second trades the factors against covariates that vary little within units. The third
// changes the order of factors that are neither exchangeable nor coupled.
void step_factors(Chain& chain, Index level, RandomStream& random);
void step_shifts(Chain& chain, Index level, RandomStream& random);
void swap_late_factors(Chain& chain, Index level, RandomStream& random);

// Its part for the weights of any axes.
void step_axes(Chain& chain, RandomStream& random);

// These serve both there and given Z. The first moves the SDs and means of smooths with their
// coefficients, and the second switches selected covariates on and off.
void step_smooths(Chain& chain, const SpeciesLikelihood& likelihood, RandomStream& random);
void step_selections(Chain& chain, const SpeciesLikelihood& likelihood, RandomStream& random);

// Residual variances by Gibbs and interweaving, and sizes by random-walk Metropolis.
void update_dispersions(Chain& chain);

// Z by data augmentation, every level's factors by over-relaxed Gibbs, and ranges by
// Metropolis-Hastings. It applies the pending scales, which the other steps expect of it. If a
// species has no residual, the factors and ranges are left to update_hamiltonian().
void update_rows(Chain& chain);

// The weights of any axes by over-relaxed Gibbs, then their scales and directions, and then their
// precisions. It must follow update_rows().
void update_axes(Chain& chain);

// The residual's size, for a species that dominates a factor of the level in the cells.
void update_dominant_species(Chain& chain);

// The cells' sums. update_species() keeps them current, and update_niches() does not change them.
Sums sums_of(Chain& chain);

// If a species has a residual, its niche and loadings by over-relaxed Gibbs, and then parameter
// expansion if its family is scale-free.
void update_species(Chain& chain, Sums& sums);

// step_smooths() and step_selections() given Z, if every species has a residual.
void update_terms(Chain& chain, const Sums& sums);

// rho by Metropolis-Hastings, and V, G and A by Gibbs.
void update_niches(Chain& chain, const Sums& sums);

// Its part for the SDs of smooths. `squares` is the deviations' weighted cross product.
void draw_smooth_sds(const Model& model, const Matrix& squares, NicheDistribution& niches,
                     RandomStream& random);

// psi and the deltas, by Gibbs.
void update_shrinkage(Chain& chain);

// Shifts, scalings, rotations and swaps of factors that leave the linear predictor as it is.
void generalised_gibbs(Chain& chain, const Sums& sums);

// With a coupling, the prior's G, V and rho describe only what the loadings leave of the niches. So
// these are drawn a second time, given the whole niches, in the model without it. Nothing else
// reads the result: it is a cut in the sense of Plummer (2015).
void describe_niches(Chain& chain);

void sweep(Chain& chain);

}  // namespace gannet::jsdm
