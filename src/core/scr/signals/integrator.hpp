#pragma once
// An acoustic survey with signal strength (Efford, Dawson and Borchers 2009). Its histories are
// calls. A set's three predictors are the signal at the source, the log of minus its slope with
// distance, and the log of its SD.

#include <memory>

#include "scr/integrator.hpp"
#include "scr/model.hpp"

namespace gannet::scr::signals {

// False where a signal is so many SDs from the threshold that the arithmetic would fail.
bool are_workable(const Model& model, const Vector& predictors);

std::unique_ptr<Integrator> make_signal_integrator(const Model& model, const Layout& layout,
                                                   const Backend& backend, Monitor& monitor);

}  // namespace gannet::scr::signals
