#pragma once

#include <vector>

#include "scr/integrator.hpp"
#include "scr/model.hpp"

namespace gannet::scr {

// The log-likelihood that a model's integrals give, and what else follows from them. Abundances
// count the activity centres on each stratum's mesh.
struct Assembly {
  double value = 0;
  Seeds seeds;
  Vector predictor_slopes;  // the part that does not pass through the integrals

  Vector expected;  // by stratum; the Horvitz-Thompson estimate if the count is not modelled
  Vector unseen;    // by stratum, the expected number never detected

  // By animal, through all strata.
  Vector animal_values;   // the log probability of its history, given that it was seen
  Vector animal_chances;  // its chance of being seen

  Vector class_shares;  // by history as given, the chance that it is its animal's true one
};

Assembly assemble(const Model& model, const Layout& layout, const Vector& predictors,
                  const Integrals& integrals);

}  // namespace gannet::scr
