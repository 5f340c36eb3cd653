#pragma once

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// All that a chain needs to go on, on any backend.
struct SavedChain {
  Vector numbers;
  Floats predictors, latent, curvatures;
};

// The rest of a SavedChain comes from the chain's cells.
Vector saved_numbers(const Chain& chain);

// Throws unless `saved` could be this chain's after so many sweeps.
void restore(Chain& chain, const SavedChain& saved, Index sweeps);

}  // namespace gannet::jsdm
