#include "jsdm/species_likelihood.hpp"

#include <algorithm>

#include "compute/dense.hpp"

namespace gannet::jsdm {

SpeciesLikelihood::SpeciesLikelihood(const Chain& chain)
    : chain_(chain),
      curvatures_(
          chain.cells.query_species(Query::kCurvature, {0, chain.community.model.species()}, {})) {}

double SpeciesLikelihood::curvature(Index species, Index a, Index b) const {
  if (sums_ != nullptr) return sums_->gram(a, b) / chain_.state.variances[species];
  const Index later = std::max(a, b);
  return curvatures_(later * (later + 1) / 2 + std::min(a, b), species);
}

Matrix SpeciesLikelihood::curvature(Index species) const {
  const Index size = size_of(chain_.state.delta);
  Matrix out(size, size);
  for (Index a = 0; a < size; ++a) {
    for (Index b = 0; b <= a; ++b) out(a, b) = out(b, a) = curvature(species, a, b);
    // The cells' sums are in single precision, so may fall just short of positive definite.
    if (sums_ == nullptr) out(a, a) *= 1 + 1e-5;
  }
  return out;
}

// After this share of the steps.
Matrix SpeciesLikelihood::normal_gradient(Range species, const Matrix& steps, double share) const {
  Matrix out = steps;
  for (Index i = 0; i < species.size(); ++i) {
    for (Index c = 0; c < out.rows(); ++c)
      out(c, i) = chain_.state.coefficients(species.begin + i, c) + share * steps(c, i);
  }
  out = multiply(sums_->gram, out);
  for (Index i = 0; i < species.size(); ++i) {
    const Index j = species.begin + i;
    for (Index c = 0; c < out.rows(); ++c)
      out(c, i) = (sums_->cross(c, j) - out(c, i)) / chain_.state.variances[j];
  }
  return out;
}

Matrix SpeciesLikelihood::gradient(Range species, const Matrix& steps) const {
  if (sums_ != nullptr) return normal_gradient(species, steps, 1);
  return chain_.cells.query_species(Query::kDerivative, species, to_floats(steps));
}

Vector SpeciesLikelihood::gain(Range species, const Matrix& steps) const {
  if (sums_ == nullptr) {
    const Matrix gains = chain_.cells.query_species(Query::kGain, species, to_floats(steps));
    return {gains.data(), gains.data() + species.size()};
  }
  const Matrix halfway = normal_gradient(species, steps, 0.5);
  Vector gains(species.size());
  for (Index i = 0; i < species.size(); ++i)
    gains[i] = dot(column_of(halfway, i), column_of(steps, i), steps.rows());
  return gains;
}

void SpeciesLikelihood::take(Range species, const Matrix& steps) const {
  if (sums_ == nullptr) chain_.cells.query_species(Query::kTakeStep, species, to_floats(steps));
}

}  // namespace gannet::jsdm
