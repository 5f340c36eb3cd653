#pragma once
// A model's likelihood, and the terms and submodels that it is made of.

#include "scr/mesh_term.hpp"

namespace gannet::scr {

// Throws std::invalid_argument if the model is damaged. The monitor must outlive the result.
Likelihood make_likelihood(Model model, const Backend& backend, Monitor& monitor);

// The capture histories of a closed population, and their number.
std::unique_ptr<MeshTerm> make_closed_term(const Model& model, const Backend& backend,
                                           Monitor& monitor);

// Competition among animals for capped detectors.
std::unique_ptr<Submodel> make_competition(const Model& model, const Backend& backend,
                                           Monitor& monitor);

// Gives the term least-cost distances with a fitted resistance. Add it before any submodel that
// uses distances.
std::unique_ptr<Submodel> make_resistance(MeshTerm& term, const Backend& backend, Monitor& monitor);

}  // namespace gannet::scr
