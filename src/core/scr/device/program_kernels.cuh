#pragma once
// The GPU's loops for a program and its moves. A lane matrix is laid out by chunk of kMoveLanes
// fields, then by cell, then by lane, and an item is one of its elements.

#include "scr/device/kernels.cuh"
#include "scr/formulas/program.hpp"

namespace gannet::scr::device {

using DevicePattern = MovePattern<DeviceArgs::ReadView>;

struct ExecuteCell {
  DeviceArgs batch;
  Range instructions;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.cell_x.size());
    const DeviceArgs args = batch.shifted(item.member);
    const Index place = field_place(args.layout.regions[0], item.subject);
    for (Index i = instructions.begin; i < instructions.end; ++i) {
      execute<double>(args, args.layout.instructions[i], item.subject, place);
    }
  }
};

struct ReverseCell {
  DeviceArgs batch;
  Range instructions;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.cell_x.size());
    const DeviceArgs args = batch.shifted(item.member);
    const Index place = field_place(args.layout.regions[0], item.subject);
    for (Index i = instructions.end - 1; i >= instructions.begin; --i) {
      reverse<double>(args, args.layout.instructions[i], item.subject, place);
    }
  }
};

// With movement a batch has one member. `subject` is the cell, and `member` the history.
template <typename Shape>
struct TabulateHistory {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs args;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, args.layout.cell_x.size());
    tabulate_history<Shape, double>(args, item.member, item.subject);
    if (item.subject % kBlockCells == 0)
      mark_all_tiles(args, item.member, item.subject / kBlockCells);
  }
};

// Copies between fields and a slot.
struct ExchangeLanes {
  DeviceView<double> stored, slot;
  DeviceView<const Index> places, fields;
  bool gathers, adds;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, places.size(), kMoveLanes);
    const Index row = item.member * kMoveLanes + item.lane;
    if (row >= fields.size()) {
      if (gathers) slot[number] = 0;
      return;
    }
    double& value = stored[places[item.subject] + fields[row] * kTileCells];
    if (gathers) {
      slot[number] = value;
    } else {
      value = (adds ? value : 0) + slot[number];
    }
  }
};

struct MultiplyLanes {
  DevicePattern pattern;
  DeviceView<const Index> starts;
  DeviceView<const double> values;
  DeviceView<double> first_slot;
  LaneProduct product;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, pattern.places.size(), kMoveLanes);
    const auto sum =
        neighbour_sum<double>(pattern, starts, values, first_slot.shifted(product.factor),
                              item.subject, number - item.subject * kMoveLanes);
    first_slot.shifted(product.target)[number] =
        sum * product.scale + first_slot.shifted(product.addend)[number] * product.addend_scale;
  }
};

// Each item is one of the `sums` that share the first `size` products.
struct DotLanes {
  DeviceView<double> first, second, sums;
  Index size;
  GANNET_DEVICE void operator()(Index number) const {
    double sum = 0;
    for (Index i = number; i < size; i += sums.size()) sum += first[i] * second[i];
    sums[number] = sum;
  }
};

}  // namespace gannet::scr::device
