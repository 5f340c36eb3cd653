#pragma once
// The Gibbs draw of the traits' effects G, and of the coupling A.

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// A normal log-likelihood of a step in G and A. Its precision is by_trait (x) by_covariate.
struct GammaLikelihood {
  Matrix gradient;  // covariates by traits
  Matrix by_trait, by_covariate;
};

// Of a normal log density, at the present values.
struct NormalTerms {
  Matrix precision;
  Vector gradient;
};

// The prior of some rows of one column of G or A, given the rest.
NormalTerms gamma_prior(const Model& model, const Matrix& gamma, const std::vector<Index>& rows,
                        Index column);

// Adds a step to `gamma`, and gives it.
Matrix step_gamma(const Community& community, Matrix& gamma, GammaLikelihood data,
                  RandomStream& random);

}  // namespace gannet::jsdm
