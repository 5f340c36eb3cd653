// Stands in for integrator.cu in a build without CUDA.
#include <stdexcept>

#include "scr/integrator.hpp"

namespace gannet::scr {

std::unique_ptr<Integrator> make_device_integrator(const Layout& /*layout*/, ShapeKind /*shape*/,
                                                   const Backend& /*backend*/) {
  throw std::logic_error("This build has no GPU path.");
}

}  // namespace gannet::scr
