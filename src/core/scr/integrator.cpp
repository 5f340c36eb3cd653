#include "scr/integrator.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "scr/cpu/integrator.hpp"

namespace gannet::scr {

void check_memory(Index bytes, const Backend& backend) {
  if (bytes <= backend.memory_limit) return;
  throw std::length_error("This model needs " + std::to_string(divide_up(bytes, 1 << 20)) +
                          " MB, and the limit is " + std::to_string(backend.memory_limit >> 20) +
                          " MB. Use a coarser mesh, or raise the option gannet.memory_limit.");
}

std::unique_ptr<Integrator> make_integrator(const Layout& layout, ShapeKind shape,
                                            const Backend& backend, Monitor& monitor) {
  check_memory(frame_bytes(layout), backend);
  if (!backend.on_device) return std::make_unique<CpuIntegrator>(layout, shape, backend, monitor);
  return make_device_integrator(layout, shape, backend, monitor);
}

Gradient make_gradient(const Layout& layout, std::vector<SetGradient> sets, const Vector& columns) {
  const auto split = columns.begin() + layout.frame.surface.size;
  return {std::move(sets), {columns.begin(), split}, {split, columns.end()}, {}, {}};
}

std::vector<Index> given_places(const Layout& layout, const std::vector<GivenField>& given) {
  std::vector<Index> places;
  for (const GivenField& own : given) {
    const Region& region = layout.arrays.regions[own.region];
    for (Index i = 0; i < size_of(own.values); ++i) {
      places.push_back(field_place(region, region.blocks.begin * kBlockCells + i) +
                       own.field * kTileCells);
    }
  }
  return places;
}

double largest_squared_reach(const Parameters& parameters) {
  double largest = 0;
  for (const DetectionSet& set : parameters.sets) largest = std::max(largest, set.squared_reach);
  return largest;
}

Vector stratum_masses(const Layout& layout, HostView<const double> block_log_masses) {
  Vector masses(layout.arrays.regions.size());
  for (Index block = 0; block < size_of(layout.arrays.block_region); ++block) {
    masses[layout.arrays.block_region[block]] += std::exp(block_log_masses[block]);
  }
  return masses;
}

}  // namespace gannet::scr
