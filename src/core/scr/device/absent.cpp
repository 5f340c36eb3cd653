// Stands in for the .cu files in a build without CUDA.
#include "compute/device/refusal.hpp"
#include "scr/effects/draw_sums.hpp"
#include "scr/integrator.hpp"
#include "scr/signals/sums.hpp"
#include "scr/single/sums.hpp"

namespace gannet::scr {

std::unique_ptr<Integrator> make_device_integrator(const Layout& /*layout*/, ShapeKind /*shape*/,
                                                   const Backend& /*backend*/,
                                                   Monitor& /*monitor*/) {
  gannet::device::refuse();
}

std::unique_ptr<single::RowSums> single::make_device_row_sums(const RowLayout& /*layout*/,
                                                              ShapeKind /*shape*/) {
  gannet::device::refuse();
}

std::unique_ptr<effects::DrawSums> effects::make_device_draw_sums() { gannet::device::refuse(); }

std::unique_ptr<signals::SignalSums> signals::make_device_sums(const Layout& /*layout*/,
                                                               const SignalLayout& /*signals*/) {
  gannet::device::refuse();
}

}  // namespace gannet::scr
