#pragma once
// The work that all animals share: cell weights, fields, and the chance of being seen at all.

#include "scr/formulas/hazard.hpp"

namespace gannet::scr::GANNET_TARGET {

template <typename V, typename View>
GANNET_FORMULA void add_to(const View& view, Index i, const V& amount) {
  store(view, i, load<V>(view, i) + amount);
}

template <typename V, typename View>
GANNET_FORMULA void clear_fields(const View& fields, const Region& region, Index cell) {
  const Index place = field_place(region, cell);
  for (Index field = 0; field < region.field_count; ++field) {
    store(fields, place + field * kTileCells, splat<V>(0));
  }
}

template <typename V, typename Scene>
GANNET_FORMULA V surface_column(const Scene& scene, Index column, Index cell) {
  return load<V>(scene.layout.surface, column * scene.layout.cell_x.size() + cell);
}

template <typename V, typename Scene>
GANNET_FORMULA V log_cell_weight(const Scene& scene, Index cell) {
  V log_weight = load<V>(scene.layout.cell_padding, cell);
  for (Index column = 0; column < scene.frame.surface.size(); ++column) {
    log_weight = log_weight + surface_column<V>(scene, column, cell) * scene.frame.surface[column];
  }
  return log_weight;
}

template <typename V, typename Weights, typename Fields>
GANNET_FORMULA V combine_fields(const Weights& weights, Range run, const Fields& fields,
                                Index place) {
  V sum = splat<V>(0);
  for (Index i = run.begin; i < run.end; ++i) {
    sum = sum + load<V>(fields, place + weights[i].field * kTileCells) * weights[i].weight;
  }
  return sum;
}

// The transpose of combine_fields().
template <typename V, typename Weights, typename Fields>
GANNET_FORMULA void spread_to_fields(const Weights& weights, Range run, const Fields& fields,
                                     Index place, const V& amount) {
  for (Index i = run.begin; i < run.end; ++i) {
    add_to(fields, place + weights[i].field * kTileCells, amount * weights[i].weight);
  }
}

template <typename Shape, typename V, typename Scene>
GANNET_FORMULA void add_source(const Scene& scene, const Source& source, const DetectionSet& set,
                               Index cell, Index place) {
  spread_to_fields(scene.layout.links, source.links, scene.frame.fields, place,
                   hazard_at<Shape, V>(scene, source.site, set, cell).value);
}

template <typename Shape, typename V, typename Scene>
GANNET_FORMULA void add_source_slopes(const Scene& scene, const Source& source,
                                      const DetectionSet& set, Index cell, Index place,
                                      SetGradient& out) {
  const Hazard<V> hazard = hazard_at<Shape, V>(scene, source.site, set, cell);
  const V adjoint =
      combine_fields<V>(scene.layout.links, source.links, scene.frame.field_adjoints, place);
  add_slopes<Shape>(scene, source.site, set, cell, hazard, adjoint * hazard.value, out);
}

template <typename V, typename Scene>
GANNET_FORMULA V chance_seen(const Scene& scene, const Total& total, Index place) {
  return -expm1(-combine_fields<V>(scene.layout.parts, total.parts, scene.frame.fields, place));
}

template <typename V, typename Scene>
GANNET_FORMULA V share_of_total(const Scene& scene, const Total& total, const V& weight,
                                Index place) {
  if (!total.is_plain) return weight * chance_seen<V>(scene, total, place);
  return combine_fields<V>(scene.layout.parts, total.parts, scene.frame.fields, place);
}

// A cell's share in the derivative by a covariate, or by a constant for the columns after those.
template <typename V, typename Scene>
GANNET_FORMULA V column_slope(const Scene& scene, Index column, Index cell) {
  const Index constant = column - scene.frame.surface.size();
  if (constant < 0) {
    return load<V>(scene.frame.weight_adjoints, cell) * surface_column<V>(scene, column, cell);
  }
  const Region& region = scene.layout.regions[0];
  return load<V>(scene.frame.field_adjoints,
                 field_place(region, cell) + (region.first_constant + constant) * kTileCells);
}

// Starts a cell's adjoints with the part that comes from the totals.
template <typename V, typename Scene>
GANNET_FORMULA void start_adjoints(const Scene& scene, const Region& region, Index cell) {
  const Index place = field_place(region, cell);
  const V weight = exp(load<V>(scene.frame.log_weights, cell));
  V weight_adjoint = splat<V>(0);
  clear_fields<V>(scene.frame.field_adjoints, region, cell);
  for (Index t = region.totals.begin; t < region.totals.end; ++t) {
    const Total total = scene.layout.totals[t];
    if (total.is_plain) {
      spread_to_fields(scene.layout.parts, total.parts, scene.frame.field_adjoints, place,
                       splat<V>(scene.frame.total_seeds[t]));
      continue;
    }
    const V seen = chance_seen<V>(scene, total, place);
    const V seed = weight * scene.frame.total_seeds[t];
    weight_adjoint = weight_adjoint + seed * seen;
    spread_to_fields(scene.layout.parts, total.parts, scene.frame.field_adjoints, place,
                     seed * (1.0 - seen));
  }
  store(scene.frame.weight_adjoints, cell, weight_adjoint);
}

}  // namespace gannet::scr::GANNET_TARGET
