#include "jsdm/species_priors.hpp"

#include <algorithm>
#include <cmath>

#include "compute/special.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/masks.hpp"

namespace gannet::jsdm {

SpeciesPriors::SpeciesPriors(const Chain& chain)
    : chain_(chain),
      covariates_(chain.state.v_inverse.rows()),
      predictors_(size_of(chain.state.delta)),
      taus_(taus_of(chain.community, chain.state)),
      to_deviation_(covariates_, predictors_),
      tree_precisions_(chain.community.tree_precisions(chain.state.rho)),
      weights_(tree_precisions_),
      rotated_(chain.community.rotate(
          copy_columns(deviations_of(chain.community, chain.state), 0, covariates_))) {
  const Model& model = chain.community.model;
  for (Index a = 0; a < covariates_; ++a) to_deviation_(a, a) = 1;
  add_scaled(column_of(to_deviation_, covariates_), -1,
             column_of(chain.state.gamma, model.traits.columns()),
             covariates_ * model.coupled_factors());
  for (const Index c : chain.community.common_columns) {
    std::fill_n(column_of(to_deviation_, c), covariates_, 0.0);
    taus_[c] = 0;
  }
  pull_ = cross_product(to_deviation_, chain.state.v_inverse);
  root_ = cross_product(to_deviation_, lower_root(chain.state.v_inverse, "the niches"));
  stiffness_ = multiply(pull_, to_deviation_);
  if (!model.tree.is_absent())
    weights_ = multiply_transposed(chain.community.tree_squares, tree_precisions_);
}

Matrix SpeciesPriors::precision(Index species) const {
  Matrix precision(predictors_, predictors_);
  add_scaled(precision.data(), weights_[species], stiffness_.data(), predictors_ * predictors_);
  for (Index c = covariates_; c < predictors_; ++c) precision(c, c) += shrinkage(species, c);
  return precision;
}

Vector SpeciesPriors::gradient(Index species) const {
  Vector weighted, gradient(predictors_);
  if (!chain_.community.model.tree.is_absent()) {
    weighted = copy_column(chain_.community.tree_rows, species);
    for (Index l = 0; l < size_of(weighted); ++l) weighted[l] *= tree_precisions_[l];
  }
  for (Index a = 0; a < covariates_; ++a) {
    const double deviation = weighted.empty()
                                 ? rotated_(species, a)
                                 : dot(weighted.data(), column_of(rotated_, a), size_of(weighted));
    add_scaled(gradient.data(), -deviation, column_of(pull_, a), predictors_);
  }
  for (Index c = covariates_; c < predictors_; ++c)
    gradient[c] -= shrinkage(species, c) * chain_.state.coefficients(species, c);
  return gradient;
}

SpeciesPriors::Scaling SpeciesPriors::scaling(Index species) const {
  if (!chain_.community.common_columns.empty()) return {0, kInfinity};
  const Vector theta = whole_coefficients(chain_.state, species);
  return {dot(gradient(species), theta), dot(multiply(precision(species), theta), theta)};
}

void SpeciesPriors::scale(State& state, Index species, double c) {
  Vector step = whole_coefficients(state, species);
  for (Index a = 0; a < state.dormant.columns(); ++a) state.dormant(species, a) *= c;
  for (Index a = 0; a < predictors_; ++a) {
    state.coefficients(species, a) *= c;
    step[a] *= c - 1;
  }
  moved(species, step.data());
}

SpeciesPriors::Scaling SpeciesPriors::intercept(Index species) const {
  return {gradient(species)[0], precision(species)(0, 0)};
}

void SpeciesPriors::shift(State& state, Index species, double step) {
  Vector steps(predictors_);
  steps[0] = step;
  state.coefficients(species, 0) += step;
  moved(species, steps.data());
}

void SpeciesPriors::colour(Index species, Vector& noise) const {
  Vector coloured(predictors_);
  add_product(coloured, std::sqrt(weights_[species]), root_, noise);
  for (Index c = covariates_; c < predictors_; ++c)
    coloured[c] += noise[c] * std::sqrt(shrinkage(species, c));
  noise.swap(coloured);
}

void SpeciesPriors::describe(SpeciesBatch& batch) const {
  batch.set(kStiffness, stiffness_);
  batch.set(kPull, pull_);
  batch.set(kRoot, root_);
  for (Index c = 0; c < predictors_; ++c) {
    for (Index j = 0; j < rotated_.rows(); ++j) {
      if (c < covariates_) {
        batch.at(kDeviation, j, c) = rotated_(j, c);
      } else {
        batch.at(kShrinkage, j, c) = shrinkage(j, c);
      }
    }
  }
}

void SpeciesPriors::moved(Index species, const double* step) {
  if (chain_.community.model.tree.is_absent()) return;
  for (Index a = 0; a < covariates_; ++a) {
    double change = 0;
    for (Index c = 0; c < predictors_; ++c) change += to_deviation_(a, c) * step[c];
    add_scaled(column_of(rotated_, a), change, column_of(chain_.community.tree_rows, species),
               rotated_.rows());
  }
}

}  // namespace gannet::jsdm
