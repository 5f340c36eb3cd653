#pragma once
// Normal random effects of each animal, on the link scales of the intercept and of sigma.
//
// They are integrated by the trapezium rule, on a square lattice of standard normal values that is
// cut to a disc. Each node is one member of a batch for the integrator of a model without them. A
// history whose effect has a posterior SD of s lattice steps errs by about 2 exp(-2 pi^2 s^2).

#include <memory>

#include "scr/effects/space_use.hpp"
#include "scr/model.hpp"

namespace gannet::scr::effects {

// False where an SD is so large that the arithmetic would fail.
bool are_workable(const PredictorRuns& runs, const Vector& predictors);

// For a model with any effects, the field among them.
std::unique_ptr<Integrator> make_effects_integrator(const Model& model, const Layout& layout,
                                                    const Backend& backend, Monitor& monitor);

}  // namespace gannet::scr::effects
