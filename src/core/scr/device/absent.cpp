// Stands in for integrator.cu in a build without CUDA.
#include "compute/device/refusal.hpp"
#include "scr/integrator.hpp"

namespace gannet::scr {

std::unique_ptr<Integrator> make_device_integrator(const Layout& /*layout*/, ShapeKind /*shape*/,
                                                   const Backend& /*backend*/,
                                                   Monitor& /*monitor*/) {
  gannet::device::refuse();
}

}  // namespace gannet::scr
