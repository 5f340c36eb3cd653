#pragma once

#include <memory>

#include "scr/mesh_term.hpp"

namespace gannet::scr {

// The capture histories of a closed population and their number, with its collars and sightings.
// They are one term because they share their fields, and a collar shares its animal's centre.
std::unique_ptr<MeshTerm> make_marked_term(const Model& model, const Backend& backend,
                                           Monitor& monitor);

}  // namespace gannet::scr
