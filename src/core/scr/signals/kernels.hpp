#pragma once
// The CPU kernels of signal strength, as compiled for one instruction set. Each takes one tile, or
// one history.

#include "compute/instruction_set.hpp"
#include "scr/signals/records.hpp"

namespace gannet::scr::signals {

using HostSignals = SignalArgs<HostView>;

// The extremes of each tile, by which a history skips those that cannot matter.
struct TileBounds {
  HostView<double> least_margins, most_margins, least_hazards;  // a source's place / kTileCells
  HostView<double> least_fields;                                // a field's place / kTileCells
};

struct Kernels {
  void (*tabulate)(const HostSignals& args, const TileBounds& bounds, Index tile);

  // Sets the history's log sum and tile masks. `scratch` has room for its stratum's tiles.
  void (*integrate)(const HostSignals& args, const TileBounds& bounds, Index history,
                    HostView<double> scratch);

  double (*seen)(const HostSignals& args, Index total, Index tile, HostView<double> by_cell);
  void (*centre_posterior)(const HostSignals& args, Index history, Index tile,
                           HostView<double> by_cell);

  // Adds the tile's part of the derivatives by each set, and by each column of the surface.
  void (*differentiate)(const HostSignals& args, Index tile, HostView<SignalGradient> sets,
                        HostView<double> columns);
};

GANNET_DECLARE_CPU_KERNELS(Kernels())

}  // namespace gannet::scr::signals
