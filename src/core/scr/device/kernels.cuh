#pragma once
// The GPU's loops. An item is one cell, or one lane of a sum over cells; neighbouring items read
// neighbouring cells and skip the same tiles, so a warp's reads coalesce and its branches agree.

#include "compute/device/launch.cuh"
#include "scr/records.hpp"

#include "scr/formulas/history.hpp"
#include "scr/formulas/program.hpp"

namespace gannet::scr::device {

using DeviceArgs = KernelArgs<DeviceView>;

// Lanes of a sum over a whole mesh.
constexpr Index kMeshLanes = 8 * kLanes;

// For the kernels that go through a history's or a source's hazards, which spill with fewer.
constexpr int kManyRegisters = 128;

// An item's number, split into the member of the batch, its subject and its lane.
struct Item {
  Index member, subject, lane;
};

GANNET_FORMULA Item split(Index item, Index subjects, Index lanes = 1) {
  const Index sum = item / lanes;
  return {sum / subjects, sum % subjects, item % lanes};
}

GANNET_FORMULA const Region& region_of_cell(const DeviceArgs& args, Index cell) {
  return args.layout.regions[args.layout.block_region[cell / kBlockCells]];
}

GANNET_FORMULA bool counts_in(const DeviceArgs& args, const CaptureHistory& history, Index tile) {
  const unsigned mask = args.frame.masks[history.first_mask + tile / kBlockTiles];
  return (mask >> (tile % kBlockTiles) & 1U) != 0;
}

// Calls body(cell) for this lane's cells of the tiles that count in a history.
template <typename Body>
GANNET_FORMULA void for_history_cells(const DeviceArgs& args, const CaptureHistory& history,
                                      Index lane, const Body& body) {
  const Range blocks = args.layout.regions[history.region].blocks;
  for (Index block = blocks.begin; block < blocks.end; ++block) {
    if (args.frame.masks[history.first_mask + block] == 0) continue;
    for (Index cell = block * kBlockCells + lane; cell < (block + 1) * kBlockCells;
         cell += kLanes) {
      if (counts_in(args, history, cell / kTileCells)) body(cell);
    }
  }
}

// A running log-sum-exp, held as exp(shift) * scaled.
struct LogSum {
  double shift = kLogOfZero;
  double scaled = 0;

  GANNET_DEVICE LogSum& operator+=(const LogSum& other) {
    const double ratio = exp(-magnitude(shift - other.shift));
    scaled = other.shift > shift ? scaled * ratio + other.scaled : scaled + other.scaled * ratio;
    shift = at_least(shift, other.shift);
    return *this;
  }
  GANNET_DEVICE double logarithm() const { return shift + log(scaled); }
};

template <typename Shape>
struct FillFields {
  DeviceArgs batch;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.cell_x.size());
    const DeviceArgs args = batch.shifted(item.member);
    const Index cell = item.subject;
    const Region& region = region_of_cell(args, cell);
    const Index place = field_place(region, cell);
    args.frame.log_weights[cell] = log_cell_weight<double>(args, cell);
    clear_fields<double>(args.frame.fields, region, cell);
    for (Index g = region.groups.begin; g < region.groups.end; ++g) {
      const SourceGroup& group = args.layout.groups[g];
      if (!may_reach<double>(args, group, cell / kBlockCells)) continue;
      for (Index s = group.sources.begin; s < group.sources.end; ++s) {
        const Source& source = args.layout.sources[s];
        const DetectionSet& set = args.frame.sets[source.set];
        if (squared_distance<double>(args, source.site, cell) > set.squared_reach) continue;
        add_source<Shape, double>(args, source, set, cell, place);
      }
    }
  }
};

// Sums the cells' weights by tile, or the tiles' by block. Spare blocks get a mass of 0.
template <Level kLevel>
struct SumMasses {
  DeviceArgs batch;
  GANNET_DEVICE void operator()(Index number) const {
    constexpr bool kIsTile = kLevel == Level::kTile;
    constexpr Index kParts = kIsTile ? kTileCells : kBlockTiles;
    const auto parts = kIsTile ? batch.frame.log_weights : batch.frame.tile_log_masses;
    const auto sums = kIsTile ? batch.frame.tile_log_masses : batch.frame.block_log_masses;
    const Item item = split(number, sums.size());
    double mass = 0;
    for (Index i = item.subject * kParts; i < (item.subject + 1) * kParts && i < parts.size();
         ++i) {
      mass += exp(parts.shifted(item.member)[i]);
    }
    sums.shifted(item.member)[item.subject] = log(mass);
  }
};

struct SumSeen {
  DeviceArgs batch;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.totals.size(), kMeshLanes);
    const DeviceArgs args = batch.shifted(item.member);
    const Total& total = args.layout.totals[item.subject];
    const Region& region = args.layout.regions[total.region];
    double sum = 0;
    for (Index cell = region.tiles.begin * kTileCells + item.lane;
         cell < region.tiles.end * kTileCells; cell += kMeshLanes) {
      sum +=
          share_of_total(args, total, exp(args.frame.log_weights[cell]), field_place(region, cell));
    }
    lanes[number] = sum;
  }
};

template <typename Shape, Level kLevel>
GANNET_FORMULA Index most_promising(const DeviceArgs& args, const CaptureHistory& history,
                                    Range items) {
  Index best = items.begin;
  double best_bound = kLogOfZero;
  for (Index i = items.begin; i < items.end; ++i) {
    const double bound = log_history_bound<Shape, double, kLevel>(args, history, i);
    best = bound > best_bound ? i : best;
    best_bound = at_least(best_bound, bound);
  }
  return best;
}

template <typename Shape>
struct FindBestTile {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  DeviceView<Index> best_tiles;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.histories.size());
    const DeviceArgs args = batch.shifted(item.member);
    const CaptureHistory& history = args.layout.histories[item.subject];
    const Region& region = args.layout.regions[history.region];
    const Index block = most_promising<Shape, Level::kBlock>(args, history, region.blocks);
    best_tiles[number] =
        most_promising<Shape, Level::kTile>(args, history, tiles_of(region, block));
  }
};

// Sums a history over its most promising tile, which bounds its whole sum from below.
template <typename Shape>
struct SumBestTile {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  DeviceView<const Index> best_tiles;
  DeviceView<LogSum> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.histories.size(), kLanes);
    const DeviceArgs args = batch.shifted(item.member);
    const CaptureHistory& history = args.layout.histories[item.subject];
    const Index tile = best_tiles[number / kLanes];
    LogSum sum;
    for (Index cell = tile * kTileCells + item.lane; cell < (tile + 1) * kTileCells;
         cell += kLanes) {
      sum += {log_history<Shape, double>(args, history, cell), 1};
    }
    lanes[number] = sum;
  }
};

template <typename Shape>
struct MarkTiles {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  DeviceView<const LogSum> best_tile_sums;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.histories.size(), kLanes);
    const DeviceArgs args = batch.shifted(item.member);
    const CaptureHistory& history = args.layout.histories[item.subject];
    const Region& region = args.layout.regions[history.region];
    const double floor = best_tile_sums[number / kLanes].logarithm() + region.log_allowance;
    for (Index block = region.blocks.begin + item.lane; block < region.blocks.end;
         block += kLanes) {
      unsigned mask = 0;
      if (log_history_bound<Shape, double, Level::kBlock>(args, history, block) >= floor) {
        const Range tiles = tiles_of(region, block);
        for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
          const double bound = log_history_bound<Shape, double, Level::kTile>(args, history, tile);
          mask |= (bound >= floor ? 1U : 0U) << (tile - tiles.begin);
        }
      }
      args.frame.masks[history.first_mask + block] = static_cast<TileMask>(mask);
    }
  }
};

template <typename Shape>
struct SumHistory {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  DeviceView<LogSum> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.histories.size(), kLanes);
    const DeviceArgs args = batch.shifted(item.member);
    const CaptureHistory& history = args.layout.histories[item.subject];
    LogSum sum;
    for_history_cells(args, history, item.lane, [&](Index cell) {
      sum += {log_history<Shape, double>(args, history, cell), 1};
    });
    lanes[number] = sum;
  }
};

struct TakeLogarithms {
  DeviceView<const LogSum> sums;
  DeviceView<double> logarithms;
  GANNET_DEVICE void operator()(Index i) const { logarithms[i] = sums[i].logarithm(); }
};

template <bool kReverse>
struct RunProgram {
  DeviceArgs batch;
  Range instructions;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.cell_x.size());
    const DeviceArgs args = batch.shifted(item.member);
    const Index place = field_place(args.layout.regions[0], item.subject);
    for (Index i = 0; i < instructions.size(); ++i) {
      if constexpr (kReverse) {
        reverse<double>(args, args.layout.instructions[instructions.end - 1 - i], item.subject,
                        place);
      } else {
        execute<double>(args, args.layout.instructions[instructions.begin + i], item.subject,
                        place);
      }
    }
  }
};

// With movement a batch has one member. An item's `member` is then the history.
template <typename Shape>
struct TabulateHistory {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs args;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, args.layout.cell_x.size());
    const Index cell = item.subject;
    tabulate_history<Shape, double>(args, item.member, cell);
    if (cell % kBlockCells == 0) mark_all_tiles(args, item.member, cell / kBlockCells);
  }
};

struct StartAdjoints {
  DeviceArgs batch;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.cell_x.size());
    start_adjoints<double>(batch.shifted(item.member), region_of_cell(batch, item.subject),
                           item.subject);
  }
};

template <typename Shape>
struct GatherAdjoints {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.cell_x.size());
    const DeviceArgs args = batch.shifted(item.member);
    const Index cell = item.subject;
    const Region& region = region_of_cell(args, cell);
    for (Index h = region.histories.begin; h < region.histories.end; ++h) {
      const CaptureHistory& history = args.layout.histories[h];
      if (!counts_in(args, history, cell / kTileCells) || args.frame.history_adjoints[h] == 0) {
        continue;
      }
      add_shared_adjoints<Shape>(args, history, cell,
                                 history_adjoint<Shape, double>(args, h, cell));
    }
  }
};

// A SetGradient whose members lie kLanes apart, so that a warp's updates of one are neighbours.
struct LaneGradient {
  static constexpr Index kMembers = sizeof(SetGradient) / sizeof(double);
  double &intercept, &sigma, &shape, &cap, &resistance;

  GANNET_DEVICE void set(const SetGradient& value) const {
    intercept = value.intercept;
    sigma = value.sigma;
    shape = value.shape;
    cap = value.cap;
    resistance = value.resistance;
  }
};

constexpr Index kGradientWidth = LaneGradient::kMembers * kLanes;

// One lane's derivatives of each hazard: the sources, then the detections, then histories' own.
class LaneSink {
 public:
  GANNET_DEVICE LaneSink(const DeviceArgs& args, DeviceView<double> lanes, Item item)
      : lanes_(lanes),
        first_detection_(args.layout.sources.size()),
        first_own_(first_detection_ + args.layout.detections.size()),
        first_(item.member * (first_own_ + args.layout.own.size()) * kGradientWidth + item.lane) {}

  GANNET_DEVICE LaneGradient of_source(Index i) const {
    const Index at = first_ + i * kGradientWidth;
    return {lanes_[at], lanes_[at + kLanes], lanes_[at + 2 * kLanes], lanes_[at + 3 * kLanes],
            lanes_[at + 4 * kLanes]};
  }
  GANNET_DEVICE LaneGradient of_detection(Index i, Index /*set*/ = 0) const {
    return of_source(first_detection_ + i);
  }
  GANNET_DEVICE LaneGradient of_own(Index i, Index /*set*/ = 0) const {
    return of_source(first_own_ + i);
  }

 private:
  DeviceView<double> lanes_;
  Index first_detection_, first_own_, first_;
};

template <typename Shape>
struct DifferentiateHistory {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.histories.size(), kLanes);
    const DeviceArgs args = batch.shifted(item.member);
    const CaptureHistory& history = args.layout.histories[item.subject];
    const LaneSink sink(args, lanes, item);
    for (Index i = history.detections.begin; i < history.detections.end; ++i) {
      sink.of_detection(i).set({});
    }
    for (Index s = history.sums.begin; s < history.sums.end; ++s) {
      const Range own = args.layout.sums[s].own;
      for (Index i = own.begin; i < own.end; ++i) sink.of_own(i).set({});
    }
    if (args.frame.history_adjoints[item.subject] == 0) return;
    for_history_cells(args, history, item.lane, [&](Index cell) {
      add_own_gradient<Shape>(args, history, cell,
                              history_adjoint<Shape, double>(args, item.subject, cell), sink);
    });
  }
};

template <typename Shape>
struct DifferentiateSource {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceArgs batch;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item = split(number, batch.layout.sources.size(), kLanes);
    const DeviceArgs args = batch.shifted(item.member);
    const Source& source = args.layout.sources[item.subject];
    const DetectionSet& set = args.frame.sets[source.set];
    const Region& region = args.layout.regions[source.region];
    SetGradient sum;
    for (Index block = region.blocks.begin; block < region.blocks.end; ++block) {
      if (least_squared_distance<double, Level::kBlock>(args, source.site, block) >
          set.squared_reach) {
        continue;
      }
      const Index end = tiles_of(region, block).end * kTileCells;
      for (Index cell = block * kBlockCells + item.lane; cell < end; cell += kLanes) {
        if (squared_distance<double>(args, source.site, cell) > set.squared_reach) continue;
        add_source_gradient<Shape, double>(args, source, set, cell, field_place(region, cell), sum);
      }
    }
    LaneSink(args, lanes, item).of_source(item.subject).set(sum);
  }
};

struct DifferentiateColumn {
  DeviceArgs batch;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const Item item =
        split(number, batch.frame.surface.size() + batch.frame.constants.size(), kMeshLanes);
    const DeviceArgs args = batch.shifted(item.member);
    double sum = 0;
    for (Index cell = item.lane; cell < args.layout.cell_x.size(); cell += kMeshLanes) {
      sum += column_derivative<double>(args, item.subject, cell);
    }
    lanes[number] = sum;
  }
};

}  // namespace gannet::scr::device
