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

// The entries of G that no smooth penalises, less their prior means.
Vector gamma_gaps(const Community& community, const Matrix& gamma);

// The prior of some rows of one column of G or A, given the rest.
NormalTerms gamma_prior(const Community& community, const NicheDistribution& niches,
                        const std::vector<Index>& rows, Index column);

// Adds a step to their `gamma`, and gives it.
Matrix step_gamma(const Community& community, NicheDistribution& niches, GammaLikelihood data,
                  RandomStream& random);

}  // namespace gannet::jsdm
