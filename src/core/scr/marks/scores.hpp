#pragma once
// What a stratum's collars, marks and counts of sightings add to the likelihood.

#include "scr/mesh_term.hpp"

namespace gannet::scr {

// Adds to the value and its adjoints. If the stratum's animals were marked beforehand, it also
// scores them, and adds their part of the summary.
void add_marks(const MeshTerm& term, Index stratum, const Vector& predictors,
               const Integrals& integrals, MeshValue& out);

}  // namespace gannet::scr
