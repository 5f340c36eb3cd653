#pragma once

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// The log-likelihood of steps in the species' coefficients, for updates that move several species
// together. Matrices have a column for each of the `species`, and a row for each predictor.
class SpeciesLikelihood {
 public:
  // That of Z, which is normal. Every species must have a residual.
  SpeciesLikelihood(const Chain& chain, const Sums& sums) : chain_(chain), sums_(&sums) {}

  // That of stepped.hpp. The cells' steps must have started.
  explicit SpeciesLikelihood(const Chain& chain);

  // Typical, and the same wherever the coefficients are.
  double curvature(Index species, Index a, Index b) const;
  Matrix curvature(Index species) const;
  const Matrix& packed_curvatures() const { return curvatures_; }  // as the cells gave them

  Matrix gradient(Range species, const Matrix& steps) const;
  Vector gain(Range species, const Matrix& steps) const;

  // The caller moves the coefficients to match.
  void take(Range species, const Matrix& steps) const;

 private:
  Matrix normal_gradient(Range species, const Matrix& steps, double share) const;

  const Chain& chain_;
  const Sums* sums_ = nullptr;
  Matrix curvatures_;
};

}  // namespace gannet::jsdm
