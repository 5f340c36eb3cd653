#pragma once
// One history in one cell: its log weight, a bound on that, and its derivatives.

#include "scr/formulas/field.hpp"

namespace gannet::scr::GANNET_TARGET {

// Stands for the logarithm of zero where a difference of two must not be NaN.
constexpr double kLogOfNothing = -1e300;

template <typename Shape, typename V, typename Scene>
GANNET_LARGE_FORMULA V own_hazards(const Scene& scene, Range run, Index cell) {
  V sum = splat<V>(0);
  for (Index i = run.begin; i < run.end; ++i) {
    const OwnHazard& own = scene.layout.own[i];
    sum = sum +
          hazard_at<Shape, V>(scene, own.site, scene.frame.sets[own.set], cell).value * own.weight;
  }
  return sum;
}

template <typename Shape, typename V, typename Scene>
GANNET_FORMULA V hazard_sum(const Scene& scene, const HazardSum& sum, Index cell, Index place) {
  const V shared = combine_fields<V>(scene.layout.parts, sum.parts, scene.frame.fields, place);
  return sum.own.size() == 0 ? shared : shared + own_hazards<Shape, V>(scene, sum.own, cell);
}

template <typename Shape, typename V, typename Scene>
GANNET_FORMULA V log_detection(const Scene& scene, const Detection& detection, Index cell) {
  const DetectionSet& set = scene.frame.sets[detection.set];
  if (set.conversions == 0 && detection.saturation == 0) {  // needs no exp
    return Shape::at(set, squared_distance<V>(scene, detection.site, cell)).log_value +
           set.log_intercept;
  }
  const Hazard<V> hazard = hazard_at<Shape, V>(scene, detection.site, set, cell);
  return log_hazard(hazard, set) + saturation(hazard.value * detection.saturation);
}

// log(cell weight * probability of the history), as survey.hpp defines it. A history that a program
// reads leaves out the weight.
template <typename Shape, typename V, typename Scene>
GANNET_LARGE_FORMULA V log_history(const Scene& scene, const History& history, Index cell) {
  const Index place = field_place(scene.layout.regions[history.region], cell);
  V total = (history.field < 0 ? load<V>(scene.frame.log_weights, cell) : splat<V>(0)) -
            hazard_sum<Shape, V>(scene, scene.layout.sums[history.sums.begin], cell, place);
  for (Index i = history.sums.begin + 1; i < history.sums.end; ++i) {
    const HazardSum& sum = scene.layout.sums[i];
    total = total + saturation(hazard_sum<Shape, V>(scene, sum, cell, place)) * sum.count;
  }
  for (Index i = history.detections.begin; i < history.detections.end; ++i) {
    const Detection& detection = scene.layout.detections[i];
    total = total + log_detection<Shape, V>(scene, detection, cell) * detection.count;
  }
  return total;
}

// At least the logarithm of the history's sum over tile or block `i`.
template <typename Shape, typename V, Level kLevel, typename Scene>
GANNET_FORMULA V log_history_bound(const Scene& scene, const History& history, Index i) {
  V bound = load<V>(
      kLevel == Level::kTile ? scene.frame.tile_log_masses : scene.frame.block_log_masses, i);
  if (history.field >= 0) bound = splat<V>(7);  // above the log of a block's count of cells
  for (Index d = history.detections.begin; d < history.detections.end; ++d) {
    const Detection& detection = scene.layout.detections[d];
    const DetectionSet& set = scene.frame.sets[detection.set];
    const V squared = least_squared_distance<V, kLevel>(scene, detection.site, i);
    bound = bound + (log_falloff_beyond<Shape>(set, squared) + set.log_peak) * detection.count;
  }
  return bound;
}

// Sets a history's field to its probability, scaled to sum to about 1 over the cells.
template <typename Shape, typename V, typename Scene>
GANNET_FORMULA void tabulate_history(const Scene& scene, Index h, Index cell) {
  const History& history = scene.layout.histories[h];
  if (history.field < 0) return;
  const V log_value = log_history<Shape, V>(scene, history, cell);
  store(scene.frame.fields,
        field_place(scene.layout.regions[history.region], cell) + history.field * kTileCells,
        exp(log_value - scene.frame.log_sums[h]));
}

// After a move any tile may matter.
template <typename Scene>
GANNET_FORMULA void mark_all_tiles(const Scene& scene, Index h, Index block) {
  const History& history = scene.layout.histories[h];
  const Index tiles = tiles_of(scene.layout.regions[history.region], block).size();
  scene.frame.masks[history.first_mask + block] = static_cast<TileMask>((1U << tiles) - 1);
}

// The derivative of the objective by log_history() in this cell.
template <typename Shape, typename V, typename Scene>
GANNET_FORMULA V history_adjoint(const Scene& scene, Index h, Index cell) {
  const History& history = scene.layout.histories[h];
  if (history.field >= 0) {
    const Index place =
        field_place(scene.layout.regions[history.region], cell) + history.field * kTileCells;
    return load<V>(scene.frame.fields, place) * load<V>(scene.frame.field_adjoints, place);
  }
  const V log_value = log_history<Shape, V>(scene, history, cell);
  return exp(log_value - scene.frame.log_sums[h]) * scene.frame.history_seeds[h];
}

template <typename Shape, typename V, typename Scene>
GANNET_FORMULA V sum_adjoint(const Scene& scene, const History& history, Index i, Index cell,
                             const V& adjoint) {
  if (i == history.sums.begin) return -adjoint;
  const HazardSum& sum = scene.layout.sums[i];
  const Index place = field_place(scene.layout.regions[history.region], cell);
  return adjoint * saturation_slope(hazard_sum<Shape, V>(scene, sum, cell, place)) * sum.count;
}

// Passes a history's adjoint on to the cell's weight and fields.
template <typename Shape, typename V, typename Scene>
GANNET_FORMULA void add_shared_adjoints(const Scene& scene, const History& history, Index cell,
                                        const V& adjoint) {
  const Index place = field_place(scene.layout.regions[history.region], cell);
  if (history.field < 0) add_to(scene.frame.weight_adjoints, cell, adjoint);
  for (Index i = history.sums.begin; i < history.sums.end; ++i) {
    spread_to_fields(scene.layout.parts, scene.layout.sums[i].parts, scene.frame.field_adjoints,
                     place, sum_adjoint<Shape>(scene, history, i, cell, adjoint));
  }
}

// Passes a history's adjoint on to the hazards that are its own. `sink` says where each one's
// derivatives go: of_detection() and of_own() take the record's number and its set.
template <typename Shape, typename V, typename Scene, typename Sink>
GANNET_FORMULA void add_own_slopes(const Scene& scene, const History& history, Index cell,
                                   const V& adjoint, const Sink& sink) {
  for (Index i = history.detections.begin; i < history.detections.end; ++i) {
    const Detection& detection = scene.layout.detections[i];
    const DetectionSet& set = scene.frame.sets[detection.set];
    const Hazard<V> hazard = hazard_at<Shape, V>(scene, detection.site, set, cell);
    const V load = hazard.value * detection.saturation;
    add_slopes<Shape>(scene, detection.site, set, cell, hazard,
                      adjoint * (load * saturation_slope(load) + 1.0) * detection.count,
                      sink.of_detection(i, detection.set));
  }
  for (Index s = history.sums.begin; s < history.sums.end; ++s) {
    const Range run = scene.layout.sums[s].own;
    if (run.size() == 0) continue;
    const V by_sum = sum_adjoint<Shape>(scene, history, s, cell, adjoint);
    for (Index i = run.begin; i < run.end; ++i) {
      const OwnHazard& own = scene.layout.own[i];
      const DetectionSet& set = scene.frame.sets[own.set];
      const Hazard<V> hazard = hazard_at<Shape, V>(scene, own.site, set, cell);
      add_slopes<Shape>(scene, own.site, set, cell, hazard, by_sum * hazard.value * own.weight,
                        sink.of_own(i, own.set));
    }
  }
}

}  // namespace gannet::scr::GANNET_TARGET
