#pragma once
// A model, and what its chains share that is derived from it.

#include <memory>

#include "jsdm/model.hpp"
#include "jsdm/space/field.hpp"

namespace gannet::jsdm {

// A predictor that is constant within a level's units, so that the level's factors can mimic it: a
// covariate, or a factor of `level`.
struct Confounder {
  Index column;
  Index level;  // -1 for a covariate
};

struct LevelPlan {
  Range columns;  // among the predictors
  // An unstructured level with a unit for each row is drawn by Cells, which alone holds its
  // factors.
  bool in_cells = false;
  Index first_reported = 0;  // otherwise, its place among the outputs that a sweep reports
  Vector rows;               // in each unit
  std::vector<Index> first_row;
  std::vector<Confounder> confounders;
  // The other covariates that vary mostly between units, and their means in each.
  std::vector<Index> near_confounders;
  Matrix unit_means;
  // The covariates of both kinds, if there is a coupling. The factors could not take over the rest,
  // whose entries of A stay 0.
  std::vector<Index> coupled;
  Index hamiltonian_period = 0;  // the sweeps between such steps of the factors, if there are any
  std::unique_ptr<Field> field;
};

struct SpeciesPlan {
  double noise_share;  // see overrelaxation.hpp
  Index period;        // a power of 2: Z is drawn afresh once in so many sweeps
};

class Community {
 public:
  Community(Model given, Monitor& monitor);
  Community(const Community&) = delete;  // the fields point into it
  Community& operator=(const Community&) = delete;

  // U' a, where U has the tree's eigenvectors. In that basis the species are independent.
  Matrix rotate(const Matrix& a) const;

  // Whether the G, V and rho of the prior differ from those that describe the niches.
  bool describes_niches() const {
    return model.coupled_factors() > 0 || !model.niche_scales.empty();
  }

  // See masks.hpp.
  bool has_masks() const { return !model.selections.empty() || !common_columns.empty(); }
  bool is_common(Index column) const;

  // The eigenvalues of Q.
  Vector tree_variances(Index rho) const;
  Vector tree_precisions(Index rho) const;

  Model model;
  std::vector<LevelPlan> levels;
  std::vector<SpeciesPlan> species;
  Range drawn;  // the columns of the level that is in the cells
  Index reported = 0;
  std::vector<Index> unpenalised, common_columns;
  std::vector<std::vector<Index>> selections_of;  // for each covariate, those that switch it
  Matrix covariate_gram;                          // X'X, which is worth having in double precision
  Matrix candidate_gram;                          // that of the axes' candidates
  Matrix tree_rows, tree_squares;                 // U', and its entries squared
  Matrix rotated_traits;
  Vector trait_precisions;     // of each column of G, or empty if its prior is not that simple
  bool has_intercept = false;  // as the first covariate
  bool has_dispersions = false, has_shapes = false;
  bool has_conjugates = false, has_counts = false;  // conjugates are all species but the counts
  Index hamiltonian_period = 0;  // the sweeps between Hamiltonian steps, if there are any
  Index gamma_period = 1;        // the sweeps between non-centred updates of G

 private:
  void plan_covariates();
  void plan_level(Index r, Index first_column, Monitor& monitor);
  void find_confounders(Index r);
  void plan_hamiltonian_steps();
};

// Roughly what a sampler allocates.
double sampler_bytes(const Model& model, Index chains);

}  // namespace gannet::jsdm
