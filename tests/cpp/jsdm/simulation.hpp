#pragma once
// Exact draws from the joint distribution of a model's parameters, latent values and data, by dense
// algebra and the standard library's generators.

#include <random>

#include "jsdm/state.hpp"

namespace gannet::test {

inline const jsdm::Family kProbit = jsdm::family_named("probit");
inline const jsdm::Family kNormal = jsdm::family_named("normal");
inline const jsdm::Family kPoisson = jsdm::family_named("poisson");
inline const jsdm::Family kLognormalPoisson = jsdm::family_named("lognormal_poisson");
inline const jsdm::Family kNegativeBinomial = jsdm::family_named("negative_binomial");
inline const jsdm::Family kBinomial = jsdm::family_named("binomial");
inline const jsdm::Family kOrdinal = jsdm::family_named("ordinal");
inline const jsdm::Family kOrderedBeta = jsdm::family_named("ordered_beta");
inline const jsdm::Family kPositiveCount = jsdm::family_named("positive_count");
inline const jsdm::Family kOccupancy = jsdm::family_named("occupancy");

struct LevelDesign {
  Index rows_in_a_unit, factors;
  spatial::Method method = spatial::Method::kNone;
  const char* covariance = "exponential";
  bool is_common = false, has_time = false;
};

struct CommunityDesign {
  Index rows;
  std::vector<jsdm::Family> families;
  std::vector<LevelDesign> levels;
  bool has_tree = false;
  bool is_ragged = false;   // some species have gaps, and some offsets
  bool is_coupled = false;  // with Lomax dispersions, and exchangeable factors in the last level
  double count_variance = 0.05;
  bool has_near_confounder = false;  // the third covariate varies little within runs of 3 rows
  double loading_scale = 1;
  bool has_diagonal_prior = false;  // for G
  bool is_hamiltonian = false;      // whether a community without counts takes such steps
  bool has_heavy_tails = false;     // of the loadings, with each factor far weaker than the last
  Index smooth_columns = 0;         // from the second covariate on
  Index axes = 0;
  bool has_selections = false;  // two, which overlap if there are no axes
};

struct World {
  jsdm::Model model;
  jsdm::State state;
  Matrix latent;  // less the offsets
};

// The covariates, traits, tree and places depend on the design alone.
World simulate_world(const CommunityDesign& design, std::mt19937_64& engine);

Matrix dense_correlation(const spatial::Process& process, Index units, double range,
                         double time_range = 0);

// A chain that has settled, at the world's true state.
struct LoadedChain {
  LoadedChain(const World& world, const Backend& backend, std::uint32_t seed);

  Monitor monitor;
  jsdm::Community community;
  jsdm::ChainCells cells;
  jsdm::Chain chain;
};

// Between a matrix with a row for each row of the data and the same in blocks.
jsdm::Floats in_blocks(const Matrix& a);
Matrix from_blocks(const jsdm::Floats& values, Index rows, Index columns);
Matrix latent_of(const jsdm::Cells& cells, Index rows, Index species);

}  // namespace gannet::test
