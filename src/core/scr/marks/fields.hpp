#pragma once
// Factors of a history that vary by cell and are no sums of hazards. The host works them out, and
// the kernels take each as a field in an exposure, which must not be negative.

#include <memory>

#include "scr/mesh_term.hpp"

namespace gannet::scr {

// Under resource selection, a fix's density is divided by the mean weight of the pixels round the
// centre, plus this. It is 1 on even ground, so the floor matters only far beyond the map.
constexpr double kLeastAvailability = 1e-20;

// Gives the CentreFields and SelectionFields of the term's model.
std::unique_ptr<Submodel> make_mark_fields(const MeshTerm& term, const Backend& backend);

}  // namespace gannet::scr
