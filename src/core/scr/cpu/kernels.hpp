#pragma once
// The CPU kernels of one shape, as compiled for one instruction set. Only plain records cross.

#include <type_traits>

#include "compute/instruction_set.hpp"
#include "scr/cpu/grid.hpp"
#include "scr/cpu/windows.hpp"

namespace gannet::scr {

using HostScene = Scene<HostView>;

struct WindowKernels {
  void (*fill_backdrops)(const HostScene& scene, const WindowTask& task, Index block);

  // Sets the history's log sum and clears its masks, or returns false to leave it to the tiles.
  // `log_mass` is that of the region's weights.
  bool (*sum)(const HostScene& scene, const WindowTask& task, Index history, double log_mass);

  // The reverse pass, over all bands and then each block.
  void (*reverse_band)(const HostScene& scene, const WindowTask& task, Index band,
                       HostView<SetGradient> sets);
  void (*reverse_backdrops)(const HostScene& scene, const WindowTask& task, Index block);
};

// A null `grid` means to work pair by pair.
struct CpuKernels {
  // Fills the block's weights, masses and fields.
  void (*expose)(const HostScene& scene, const GridTask* grid, Index block);

  // Sets the block's share of each total of its region.
  void (*sum_totals)(const HostScene& scene, Index block, HostView<double> seen);

  // Sets the history's log sum, masks and any field. `scratch` has room for a bound on each block.
  void (*integrate)(const HostScene& scene, Index history, HostView<double> scratch);

  // The reverse pass over a block. The last two add its share of the derivatives by each set, and
  // the last also sets that by each covariate and constant.
  void (*start_adjoints)(const HostScene& scene, Index block);
  void (*differentiate_histories)(const HostScene& scene, Index block, HostView<SetGradient> sets);
  void (*differentiate_fields)(const HostScene& scene, const GridTask* grid, Index block,
                               HostView<SetGradient> sets, HostView<double> columns);

  void (*execute)(const HostScene& scene, Range instructions, Index tile);
  void (*reverse)(const HostScene& scene, Range instructions, Index tile);
  void (*multiply)(const MovePattern<HostScene::ReadView>& pattern, HostView<const Index> starts,
                   HostView<const double> values, const LaneProduct& product,
                   HostView<double> slots);

  // Sets the share of the history's sum that is in each cell of the tile.
  void (*locate)(const HostScene& scene, Index history, Index tile, HostView<double> shares);

  // Sets each cell's weight times its chance of being seen under the total.
  void (*see)(const HostScene& scene, Index total, Index tile, HostView<double> seen);

  double (*hazard)(const DetectionSet& set, double squared_distance);

  WindowKernels windows;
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
