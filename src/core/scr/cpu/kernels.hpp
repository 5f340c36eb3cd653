#pragma once
// The CPU kernels of one shape, as compiled for one instruction set. Only plain records cross.

#include "compute/instruction_set.hpp"
#include "scr/cpu/grid.hpp"

namespace gannet::scr {

using HostScene = Scene<HostView>;

struct CpuKernels {
  // Fills the block's weights, masses and fields, and sets its share of each total of its region.
  // Here and below, a null `grid` means to work pair by pair.
  void (*expose)(const HostScene& scene, const GridTask* grid, Index block, HostView<double> seen);

  // Sets the history's log sum and masks. `scratch` has room for a bound on each block.
  void (*integrate)(const HostScene& scene, Index history, HostView<double> scratch);

  // Adds the block's share of the derivatives by each set, and sets that by each covariate.
  void (*differentiate)(const HostScene& scene, const GridTask* grid, Index block,
                        HostView<SetGradient> sets, HostView<double> surface);

  // Sets the share of the history's sum that is in each cell of the tile.
  void (*locate)(const HostScene& scene, Index history, Index tile, HostView<double> shares);

  // Sets each cell's weight times its chance of being seen under the total.
  void (*see)(const HostScene& scene, Index total, Index tile, HostView<double> seen);

  double (*hazard)(const DetectionSet& set, double squared_distance);
};

namespace baseline {
CpuKernels cpu_kernels(ShapeKind shape);
}
namespace avx2 {
CpuKernels cpu_kernels(ShapeKind shape);
}
namespace avx512 {
CpuKernels cpu_kernels(ShapeKind shape);
}

}  // namespace gannet::scr
