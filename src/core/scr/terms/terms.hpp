#pragma once

#include "scr/mesh_term.hpp"

namespace gannet::scr {

// Chooses a model's terms and submodels. Throws std::invalid_argument if it is damaged. The monitor
// must outlive the result.
Likelihood make_likelihood(Model given, const Backend& backend, Monitor& monitor);

// The capture histories of a closed population, and their number.
std::unique_ptr<MeshTerm> make_closed_term(const Model& model, const Backend& backend,
                                           Monitor& monitor);

}  // namespace gannet::scr
