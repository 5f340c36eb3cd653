#pragma once
// The CPU's loops for a program and its moves. Include as loops.hpp is.

#include "scr/formulas/program.hpp"

namespace gannet::scr::GANNET_TARGET {

inline void execute_tile(const HostArgs& args, Range instructions, Index tile) {
  const Index first = tile * kTileCells;
  const Index place = field_place(args.layout.regions[0], first);
  for (Index i = instructions.begin; i < instructions.end; ++i) {
    const Instruction instruction = args.layout.instructions[i];
    for (Index k = 0; k < kTileCells; k += Wide::kLanes) {
      execute<Wide>(args, instruction, first + k, place + k);
    }
  }
}

inline void reverse_tile(const HostArgs& args, Range instructions, Index tile) {
  const Index first = tile * kTileCells;
  const Index place = field_place(args.layout.regions[0], first);
  for (Index i = instructions.end - 1; i >= instructions.begin; --i) {
    const Instruction instruction = args.layout.instructions[i];
    for (Index k = 0; k < kTileCells; k += Wide::kLanes) {
      reverse<Wide>(args, instruction, first + k, place + k);
    }
  }
}

inline void multiply_lanes(const MovePattern<HostArgs::ReadView>& pattern,
                           HostView<const Index> starts, HostView<const double> values,
                           const LaneProduct& product, HostView<double> slots) {
  using V = SixteenLanes;
  static_assert(V::kLanes == kMoveLanes);
  const LaneProduct p = product;
  const Index cells = pattern.places.size();
  for (Index cell = 0; cell < cells; ++cell) {
    const V sum =
        neighbour_sum<V>(pattern, starts, values, slots, cell, p.factor * cells * V::kLanes);
    store(slots, (p.target * cells + cell) * V::kLanes,
          sum * p.scale + load<V>(slots, (p.addend * cells + cell) * V::kLanes) * p.addend_scale);
  }
}

}  // namespace gannet::scr::GANNET_TARGET
