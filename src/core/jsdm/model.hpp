#pragma once
// The HMSC model (Ovaskainen and others 2017). Z = offset + X B + the sum over levels of eta Lambda
// + noise, and each response is observed from its Z. The niches B vary round the traits' prediction
// G T', with covariance Q (x) V.

#include "jsdm/grid_prior.hpp"
#include "jsdm/responses.hpp"
#include "spatial/process.hpp"

namespace gannet::jsdm {

constexpr Index kMostPredictors = 256;

struct GammaPrior {
  double shape = 1, rate = 1;
};

// The multiplicative gamma process (Bhattacharya and Dunson 2011): a loading has precision psi tau,
// where tau is the product of the deltas up to its factor.
struct Level {
  std::vector<Index> unit_of_row;
  Index factors = 0;
  double nu = 3;
  GammaPrior first_delta{50, 1}, later_delta{50, 1};
  spatial::Process process;
  GridPrior ranges;

  Index units() const;
};

// Q = rho C + (1 - rho) I, given by the eigenvectors and eigenvalues of C. Without a tree both are
// empty.
struct Tree {
  Matrix vectors;
  Vector values;
  GridPrior rho;

  bool is_absent() const { return values.empty(); }
};

struct Model {
  Responses responses;
  Matrix x, traits;
  Tree tree;
  Vector gamma_mean;
  Matrix gamma_precision;
  Matrix v_scale;  // V is inverse Wishart
  double v_degrees = 0;
  Vector fixed_variances;              // read only where a family fixes the variance
  std::vector<GammaPrior> precisions;  // and these where it is estimated
  GammaPrior size;
  std::vector<Level> levels;

  Index species() const { return responses.species(); }
  Index covariates() const { return x.columns(); }
  Index predictors() const;
};

void validate(const Model& model);

// The grid without rho = 1 if C is singular, since the niches then have no density there.
GridPrior rho_prior(const Vector& values, Vector weights, const Vector& eigenvalues);

}  // namespace gannet::jsdm
