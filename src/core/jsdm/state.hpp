#pragma once

#include <algorithm>

#include "compute/random.hpp"
#include "jsdm/cells.hpp"
#include "jsdm/community.hpp"
#include "jsdm/detection.hpp"
#include "jsdm/shapes.hpp"

namespace gannet::jsdm {

// Multipliers that other steps have left for the next sweep to apply to a species' Z, or to its
// residuals.
struct PendingScales {
  double value = 1, observed = 1, missing = 1;
  double free_below = 1e30;  // see SpeciesTask. It never outlasts a sweep, so is not saved
};

struct NicheDistribution {
  Matrix gamma;  // covariates by traits: G, and then A if there is one
  Matrix v_inverse;
  Index rho = 0;     // on its grid
  Matrix curve_sds;  // smooths by traits: the SDs of their entries of G
};

// With the Cells, all that a chain remembers. What belongs to a factor is indexed by its column
// among the predictors, so the covariates' places are unused.
struct State : NicheDistribution {
  Index sweeps = 0;
  Matrix coefficients;          // species by predictors: B', and then each Lambda'
  NicheDistribution described;  // see describe_niches()
  Vector variances, sizes;
  Matrix psi;  // as the coefficients
  Vector delta;
  std::vector<Index> ranges;   // on their grids
  std::vector<Matrix> scores;  // units by factors, for each level that is not in the cells
  std::vector<PendingScales> pending;
  Matrix weights, weight_psi;  // of any axes: candidates by axes
  Vector weight_delta;
  Matrix included, dormant;  // species by selections, and by covariates if there is one (masks.hpp)
  Shapes shapes;
  Detection detection;
};

// Variances stay within single precision.
constexpr double kLeastVariance = 1e-12, kMostVariance = 1e30;

// The first sweeps only find a starting point, and do not keep the posterior.
constexpr Index kSettlingSweeps = 100, kAnnealingSweeps = 80;

// What the steps of a sweep work on.
struct Chain {
  const Community& community;
  Cells& cells;
  State state;
  std::uint32_t seed;
  Index number;
  int threads;

  // A stream of this sweep's own.
  RandomStream stream(Purpose purpose, Index item) const {
    return {seed, purpose, number, state.sweeps * (Index{1} << 32) + item};
  }
  bool is_settling() const { return state.sweeps < kSettlingSweeps; }

  // The first few sweeps have no Z to start from.
  bool has_hamiltonian_steps() const {
    const Index period = community.hamiltonian_period;
    return period > 0 && state.sweeps >= 5 && state.sweeps % period == 0;
  }

  // Whether every species has a residual, so that all else is normal given Z.
  bool is_gaussian() const {
    return std::find(state.variances.begin(), state.variances.end(), 0) == state.variances.end();
  }
};

Vector coefficients_of(const State& state, Index species);

// For each predictor. It is 1 for a covariate.
Vector taus_of(const Community& community, const State& state);

// The traits, and then any loadings that are coupled to the niches.
Matrix regressors_of(const Community& community, const State& state);

// B' and then each Lambda', less their prior means. B has its dormant values.
Matrix deviations_of(const Community& community, const State& state);

// Units by factors, wherever the level is held.
Matrix scores_of(const Chain& chain, Index level);

// Copies the level's scores from the state to the rows of the cells.
void expand_scores(Chain& chain, Index level);

// Replaces the level's scores, wherever they are held.
void set_scores(Chain& chain, Index level, Matrix scores);

// Gives the cells any axes, from their weights.
void expand_axes(Chain& chain);

// Gives the cells the covariates and all scores. `state.scores` must hold every level's.
void load_cells(Chain& chain);

State starting_state(const Community& community, std::uint32_t seed, Index chain);

}  // namespace gannet::jsdm
