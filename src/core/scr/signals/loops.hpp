#pragma once
// The CPU's loops for signal strength.

#include "scr/signals/formulas.hpp"

namespace gannet::scr::signals::GANNET_TARGET {

constexpr double kLowest = -1e300;

inline double larger(double a, double b) { return a > b ? a : b; }

// The largest of a tile's values, after each is multiplied by `sign`.
inline double tile_peak(const HostView<double>& values, Index first, double sign) {
  Wide top = splat<Wide>(kLowest);
  for (Index i = 0; i < kTileCells; i += Wide::kLanes) {
    top = at_least(load<Wide>(values, first + i) * sign, top);
  }
  return largest_lane(top);
}

inline const Region& region_of_tile(const HostSignals& args, Index tile) {
  return args.layout.regions[args.layout.block_region[tile / kBlockTiles]];
}

inline bool counts_in(const HostSignals& args, const CaptureHistory& history, Index tile) {
  const unsigned mask = args.frame.masks[history.first_mask + tile / kBlockTiles];
  return (mask >> (tile % kBlockTiles) & 1U) != 0;
}

inline void tabulate(const HostSignals& args, const TileBounds& bounds, Index tile) {
  const Region& region = region_of_tile(args, tile);
  const Index first = tile * kTileCells;
  Wide mass = splat<Wide>(0);
  for (Index cell = first; cell < first + kTileCells; cell += Wide::kLanes) {
    tabulate_cell<Wide>(args, region, cell);
    mass = mass + exp(load<Wide>(args.frame.log_weights, cell));
  }
  args.frame.tile_log_masses[tile] = std::log(sum_lanes(mass));
  const Range sources = sources_of(args, region);
  for (Index i = sources.begin; i < sources.end; ++i) {
    const Index place = args.places[i] + first;
    bounds.least_margins[place / kTileCells] = -tile_peak(args.tables.margins, place, -1);
    bounds.most_margins[place / kTileCells] = tile_peak(args.tables.margins, place, 1);
    bounds.least_hazards[place / kTileCells] = -tile_peak(args.tables.hazards, place, -1);
  }
  const Index fields = field_place(region, first) / kTileCells;
  for (Index i = 0; i < region.field_count; ++i) bounds.least_fields[fields + i] = 0;
  for (Index i = sources.begin; i < sources.end; ++i) {
    const Range links = args.layout.sources[i].links;
    for (Index link = links.begin; link < links.end; ++link) {
      bounds.least_fields[fields + args.layout.links[link].field] +=
          args.layout.links[link].weight * bounds.least_hazards[args.places[i] / kTileCells + tile];
    }
  }
}

// Each silent microphone has its least hazard in the tile, and each other its nearest margin.
inline double log_bound(const HostSignals& args, const TileBounds& bounds,
                        const CaptureHistory& history, Index tile) {
  const Region& region = args.layout.regions[history.region];
  const Index fields = region.first_field / kTileCells + tile * region.field_count;
  const Range parts = args.layout.sums[history.sums.begin].parts;
  double bound = args.frame.tile_log_masses[tile];
  for (Index i = parts.begin; i < parts.end; ++i) {
    bound -= args.layout.parts[i].weight * bounds.least_fields[fields + args.layout.parts[i].field];
  }
  for (Index i = history.detections.begin; i < history.detections.end; ++i) {
    const Index place = args.places[args.sources[i]] / kTileCells + tile;
    const double margin = heard_margin(args, i);
    const double gap = larger(
        larger(bounds.least_margins[place] - margin, margin - bounds.most_margins[place]), 0);
    bound += bounds.least_hazards[place] - gap * gap / 2;
  }
  return bound;
}

// Adds a tile to the sum exp(shift) * scaled.
inline void add_tile(const HostSignals& args, const CaptureHistory& history, Index tile,
                     double& shift, double& scaled) {
  double numbers[kTileCells];  // NOLINT(modernize-avoid-c-arrays): std::array has another target
  const HostView<double> logs(numbers, kTileCells);
  for (Index i = 0; i < kTileCells; i += Wide::kLanes) {
    store(logs, i, log_call<Wide>(args, history, tile * kTileCells + i));
  }
  const double top = tile_peak(logs, 0, 1);
  if (top - shift < args.layout.regions[history.region].log_allowance - 4.2) return;  // log(64)
  if (top > shift) {
    scaled *= std::exp(shift - top);
    shift = top;
  }
  Wide sum = splat<Wide>(0);
  for (Index i = 0; i < kTileCells; i += Wide::kLanes) sum = sum + exp(load<Wide>(logs, i) - shift);
  scaled += sum_lanes(sum);
  args.frame.masks[history.first_mask + tile / kBlockTiles] |= 1U << (tile % kBlockTiles);
}

inline void integrate(const HostSignals& args, const TileBounds& bounds, Index h,
                      HostView<double> scratch) {
  const CaptureHistory& history = args.layout.histories[h];
  const Region& region = args.layout.regions[history.region];
  for (Index block = region.blocks.begin; block < region.blocks.end; ++block) {
    args.frame.masks[history.first_mask + block] = 0;
  }
  Index best = 0;
  for (Index i = 0; i < region.tiles.size(); ++i) {
    scratch[i] = log_bound(args, bounds, history, region.tiles.begin + i);
    if (scratch[i] > scratch[best]) best = i;
  }
  double shift = kLowest, scaled = 0;
  add_tile(args, history, region.tiles.begin + best, shift, scaled);
  for (Index i = 0; i < region.tiles.size(); ++i) {
    if (i == best || scratch[i] - shift < region.log_allowance) continue;
    add_tile(args, history, region.tiles.begin + i, shift, scaled);
  }
  args.frame.log_sums[h] = shift + std::log(scaled);
}

inline double seen(const HostSignals& args, Index total, Index tile, HostView<double> by_cell) {
  const Region& region = region_of_tile(args, tile);
  Wide sum = splat<Wide>(0);
  for (Index i = 0; i < kTileCells; i += Wide::kLanes) {
    const Index cell = tile * kTileCells + i;
    const Wide share =
        exp(load<Wide>(args.frame.log_weights, cell)) *
        probability_seen<Wide>(args, args.layout.totals[total], field_place(region, cell));
    if (by_cell.size() > 0) store(by_cell, i, share);
    sum = sum + share;
  }
  return sum_lanes(sum);
}

inline void centre_posterior(const HostSignals& args, Index h, Index tile,
                             HostView<double> by_cell) {
  for (Index i = 0; i < kTileCells; i += Wide::kLanes) {
    const Wide value = log_call<Wide>(args, args.layout.histories[h], tile * kTileCells + i);
    store(by_cell, i, exp(value - args.frame.log_sums[h]));
  }
}

inline void differentiate(const HostSignals& args, Index tile, HostView<SignalGradient> sets,
                          HostView<double> columns) {
  const Region& region = region_of_tile(args, tile);
  const Range cells{tile * kTileCells, (tile + 1) * kTileCells};
  for (Index cell = cells.begin; cell < cells.end; cell += Wide::kLanes) {
    start_signal_adjoints<Wide>(args, region, cell);
  }
  for (Index h = region.histories.begin; h < region.histories.end; ++h) {
    if (!counts_in(args, args.layout.histories[h], tile)) continue;
    for (Index cell = cells.begin; cell < cells.end; cell += Wide::kLanes) {
      add_call_adjoints<Wide>(args, h, cell);
    }
  }
  const Range sources = sources_of(args, region);
  for (Index cell = cells.begin; cell < cells.end; cell += Wide::kLanes) {
    for (Index i = sources.begin; i < sources.end; ++i) {
      add_signal_gradient<Wide>(args, i, cell, sets[args.layout.sources[i].set]);
    }
    for (Index column = 0; column < columns.size(); ++column) {
      columns[column] += sum_lanes(column_derivative<Wide>(args, column, cell));
    }
  }
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this file once
Kernels cpu_kernels() { return {tabulate, integrate, seen, centre_posterior, differentiate}; }

}  // namespace gannet::scr::signals::GANNET_TARGET
