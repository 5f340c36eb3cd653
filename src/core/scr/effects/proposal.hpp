#pragma once
// Importance sampling of one animal's field, given its detections.
//
// The field is mean + L z, with L the Cholesky factor of its covariance and z standard normal.
// Sites are ordered outward from the animal, so far ones can be left off without changing the rest.
// The leading elements of z get a normal proposal, and the others their prior. Any proposal gives
// the same integral. This one takes a fixed number of steps, so it is smooth in the parameters, and
// the tape differentiates it.

#include <vector>

#include "scr/effects/tape.hpp"

namespace gannet::scr::effects {

constexpr Index kLeastDraws = 64;

// Draws by columns, of standard normals in antithetic pairs. Within each run of `block` columns,
// their covariance is exactly the identity. The same arguments always give the same numbers.
Matrix balanced_normals(Index draws, Index columns, Index block);

// What an animal's proposal depends on.
struct Evidence {
  Tape::Value covariance, means;  // of the field, by site
  Tape::Value hazards;            // cells by the rows of the sums
  Tape::Value scores;             // by cell, its log weight plus the log hazard of each detection
  Matrix counts;                  // of detections, by site
  Matrix sites, cells;            // coordinates, in units of the usual spread of recaptures
  std::vector<DrawSum> sums;
  Index informed;  // the leading sites

  // The tape refers to these, which draw_field() fills.
  std::vector<Index> site_of_row, sum_of_row, diagonal;
};

struct FieldDraws {
  Tape::Value root, normals;  // L, and z by draw and site
  Tape::Value multipliers;    // exp(field)
  Tape::Value log_weights;    // with the multiplier of each detection
};

// `normals` has a column for each site.
FieldDraws draw_field(Tape& tape, Evidence& evidence, Matrix normals);

// Equally weighted draws from the prior.
FieldDraws draw_prior(Tape& tape, Tape::Value covariance, Tape::Value means, Matrix normals);

}  // namespace gannet::scr::effects
