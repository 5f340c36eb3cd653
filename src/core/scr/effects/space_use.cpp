#include "scr/effects/space_use.hpp"

#include <algorithm>
#include <cmath>

#include "scr/detection.hpp"
#include "scr/effects/tape.hpp"

namespace gannet::scr::effects {

Vector use_of(const Layout& layout, const Kernels& kernels, ShapeKind shape,
              const Parameters& parameters, Index history, const Whereabouts& whereabouts) {
  const LayoutArrays<Owned>& arrays = layout.arrays;
  const CaptureHistory& record = arrays.histories[history];
  const Region& region = arrays.regions[record.region];
  Vector use(cells_of(region).size());
  if (record.detections.size() == 0) return use;
  DetectionSet set = parameters.sets[arrays.detections[record.detections.begin].set];
  limit_reach(set, shape, 1e-6 * std::exp(set.log_peak));
  const auto read = [](const auto& values) { return view_of(values); };
  const HostArgs args{convert_layout<HostArgs::ReadView>(arrays, read), {}, {}};
  const Bounds<Owned>& boxes = arrays.tiles;
  for (Index tile = region.tiles.begin; tile < region.tiles.end; ++tile) {
    const Range cells{tile * kTileCells, (tile + 1) * kTileCells};
    Matrix hazards;
    for (Index i = 0; i < size_of(whereabouts.cells); ++i) {
      const Site centre{arrays.cell_x[whereabouts.cells[i]], arrays.cell_y[whereabouts.cells[i]],
                        0};
      const double dx =
          std::max({boxes.x_low[tile] - centre.x, centre.x - boxes.x_high[tile], 0.0});
      const double dy =
          std::max({boxes.y_low[tile] - centre.y, centre.y - boxes.y_high[tile], 0.0});
      if (dx * dx + dy * dy > set.squared_reach) continue;
      if (size_of(hazards) == 0) hazards = Matrix(kTileCells, size_of(whereabouts.cells));
      kernels.tabulate(args, {centre, &set, cells, i * kTileCells}, view_of(hazards), {});
    }
    if (size_of(hazards) == 0) continue;
    Matrix by_draw(kTileCells, whereabouts.shares.rows());
    add_product(kernels, hazards, whereabouts.shares, Turn::kSecond, by_draw);
    const Matrix multipliers =
        whereabouts.multipliers ? whereabouts.multipliers(tile) : filled(kTileCells, 1);
    const Index first = cells.begin - cells_of(region).begin;
    for (Index draw = 0; draw < by_draw.columns(); ++draw) {
      for (Index i = 0; i < kTileCells; ++i)
        use[first + i] += by_draw(i, draw) * multipliers(i, draw);
    }
  }
  return use;
}

}  // namespace gannet::scr::effects
