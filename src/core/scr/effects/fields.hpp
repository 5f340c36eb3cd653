#pragma once
// A Gaussian field of each animal, which multiplies its hazard at each detector by exp(field)
// (Stevenson, Fewster and Sharma 2022). Its mean is minus half its variance, so the multiplier's
// is 1.
//
// A history's integral is an importance sample of the field (proposal.hpp), and is summed over the
// cells at every draw. The probability of being seen is a mean over draws from the prior. The
// underlying normals are fixed, so the result is a smooth function with an exact gradient.

#include <memory>

#include "scr/effects/space_use.hpp"
#include "scr/model.hpp"

namespace gannet::scr::effects {

std::unique_ptr<Integrator> make_field_integrator(const Model& model, const Layout& layout,
                                                  const Backend& backend, Monitor& monitor);

}  // namespace gannet::scr::effects
