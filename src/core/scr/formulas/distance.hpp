#pragma once
// Squared distances from a site to cells, and lower bounds on them for whole tiles and blocks.

#include "scr/formulas/series.hpp"

namespace gannet::scr::GANNET_TARGET {

template <typename V, typename Args>
GANNET_FORMULA V squared_distance(const Args& args, const Site& site, Index cell) {
  if (args.distances.cells.size() > 0) return load<V>(args.distances.cells, site.table + cell);
  const V dx = load<V>(args.layout.cell_x, cell) - site.x;
  const V dy = load<V>(args.layout.cell_y, cell) - site.y;
  return dx * dx + dy * dy;
}

template <typename V, typename Bounds>
GANNET_FORMULA V squared_gap(const Bounds& bounds, Index i, const Box& box) {
  const V dx = at_least(
      at_least(load<V>(bounds.x_low, i) - box.x_high, box.x_low - load<V>(bounds.x_high, i)), 0.0);
  const V dy = at_least(
      at_least(load<V>(bounds.y_low, i) - box.y_high, box.y_low - load<V>(bounds.y_high, i)), 0.0);
  return dx * dx + dy * dy;
}

enum class Level { kTile, kBlock };

template <typename V, Level kLevel, typename Args>
GANNET_FORMULA V least_squared_distance(const Args& args, const Site& site, Index i) {
  constexpr bool kIsTile = kLevel == Level::kTile;
  if (args.distances.cells.size() > 0) {
    return load<V>(kIsTile ? args.distances.tiles : args.distances.blocks,
                   site.table / (kIsTile ? kTileCells : kBlockCells) + i);
  }
  return squared_gap<V>(kIsTile ? args.layout.tiles : args.layout.blocks, i,
                        Box{site.x, site.x, site.y, site.y});
}

// False only if no source of the group reaches any cell of the block.
template <typename V, typename Args>
GANNET_FORMULA bool may_reach(const Args& args, const SourceGroup& group, Index block) {
  return args.distances.cells.size() > 0 ||
         first_lane(squared_gap<V>(args.layout.blocks, block, group.box)) <=
             args.frame.squared_reach[0];
}

}  // namespace gannet::scr::GANNET_TARGET
