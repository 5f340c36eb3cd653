#pragma once

#include "jsdm/species_batch.hpp"
#include "jsdm/state.hpp"

namespace gannet::jsdm {

// The normal prior of each species' niche and loadings, given the other species. With a tree, the
// species must be updated one at a time, and each step told to moved(). The coefficients are
// the whole ones of masks.hpp, and a held loading has neither precision nor gradient.
class SpeciesPriors {
 public:
  explicit SpeciesPriors(const Chain& chain);

  Matrix precision(Index species) const;

  // Of the log density, at the present coefficients.
  Vector gradient(Index species) const;

  // Multiplying the coefficients by c adds (c - 1) derivative - (c - 1)^2 curvature / 2 to the log
  // density. Beside a held loading that cannot be done, and the gain is -Inf.
  struct Scaling {
    double derivative, curvature;

    double gain(double c) const { return (c - 1) * (derivative - (c - 1) * curvature / 2); }
  };
  Scaling scaling(Index species) const;

  // The same for adding c - 1 to the first coefficient.
  Scaling intercept(Index species) const;

  // Turns standard normals into noise whose covariance is the precision.
  void colour(Index species, Vector& noise) const;

  // Fills the priors' parts of a batch. There must be no tree.
  void describe(SpeciesBatch& batch) const;

  void moved(Index species, const double* step);

  // Multiplies the chain's coefficients, and calls moved().
  void scale(State& state, Index species, double c);

  // Adds to the first, likewise.
  void shift(State& state, Index species, double step);

 private:
  double shrinkage(Index species, Index column) const {
    return chain_.state.psi(species, column) * taus_[column];
  }

  const Chain& chain_;
  Index covariates_, predictors_;
  Vector taus_;
  Matrix to_deviation_;               // M = [I, -A], covariates by predictors
  Matrix pull_, stiffness_, root_;    // M' V^-1, M' V^-1 M, and M' times a root of V^-1
  Vector tree_precisions_, weights_;  // the eigenvalues of Q^-1, and its diagonal
  Matrix rotated_;                    // the niches' deviations, in the tree's eigenvectors
};

}  // namespace gannet::jsdm
