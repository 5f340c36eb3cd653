#pragma once
// Imperfect detection. On each visit a species that is present is detected with the chance
// Phi(v' alpha), and each of its coefficients alpha is normal about the community's mean.

#include "compute/matrix.hpp"
#include "jsdm/cells.hpp"
#include "jsdm/model.hpp"

namespace gannet::jsdm {

// All are empty without visits.
struct Detection {
  Matrix coefficients;  // covariates by species
  Vector means, precisions;
  // For each species, the pairs of outputs_of() over its coefficients and its intercept of
  // presence. The warm-up learns them.
  Matrix information;
};

Detection starting_detection(const Responses& responses);
bool is_valid(const Detection& detection);

// Gives the cells each one's chance of being missed.
void load_detection(const Responses& responses, const Detection& detection, Cells& cells);

}  // namespace gannet::jsdm
