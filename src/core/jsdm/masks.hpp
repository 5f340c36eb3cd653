#pragma once
// The coefficients that a species' own steps do not carry to the cells. One that selection has
// switched off is 0 among the state's coefficients, and has a dormant value that keeps its prior.
// A loading on a common level acts, but is held.

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// Whether a step in this coefficient moves the linear predictor.
bool is_active(const Chain& chain, Index species, Index column);

// For each predictor, 1 if it is active and otherwise 0.
Vector mask_of(const Chain& chain, Index species);

// The coefficients that the prior sees, which include the dormant ones.
Vector whole_coefficients(const State& state, Index species);

// These two leave out any held loading.
void set_whole_coefficients(Chain& chain, Index species, const Vector& values);
void add_to_coefficients(Chain& chain, Index species, const double* step);

// The data's precision of the whole coefficients. A held loading has no prior precision either, so
// it gets 1, which keeps the matrix positive definite and the loading apart from the rest.
Matrix masked_precision(const Community& community, Matrix precision, const Vector& mask);

}  // namespace gannet::jsdm
