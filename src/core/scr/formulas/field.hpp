#pragma once
// The work that all animals share: cell weights, fields, and the probability of being seen at all.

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

template <typename V, typename Args>
GANNET_FORMULA V surface_column(const Args& args, Index column, Index cell) {
  return load<V>(args.layout.surface, column * args.layout.cell_x.size() + cell);
}

template <typename V, typename Args>
GANNET_FORMULA V log_cell_weight(const Args& args, Index cell) {
  V log_weight = load<V>(args.layout.cell_padding, cell);
  for (Index column = 0; column < args.frame.surface.size(); ++column) {
    log_weight = log_weight + surface_column<V>(args, column, cell) * args.frame.surface[column];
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

template <typename Shape, typename V, typename Args>
GANNET_FORMULA void add_source(const Args& args, const Source& source, const DetectionSet& set,
                               Index cell, Index place) {
  spread_to_fields(args.layout.links, source.links, args.frame.fields, place,
                   hazard_at<Shape, V>(args, source.site, set, cell).value);
}

template <typename Shape, typename V, typename Args>
GANNET_FORMULA void add_source_gradient(const Args& args, const Source& source,
                                        const DetectionSet& set, Index cell, Index place,
                                        SetGradient& out) {
  const Hazard<V> hazard = hazard_at<Shape, V>(args, source.site, set, cell);
  const V adjoint =
      combine_fields<V>(args.layout.links, source.links, args.frame.field_adjoints, place);
  add_hazard_gradient<Shape>(args, source.site, set, cell, hazard, adjoint * hazard.value, out);
}

template <typename V, typename Args>
GANNET_FORMULA V probability_seen(const Args& args, const Total& total, Index place) {
  return -expm1(-combine_fields<V>(args.layout.parts, total.parts, args.frame.fields, place));
}

template <typename V, typename Args>
GANNET_FORMULA V share_of_total(const Args& args, const Total& total, const V& weight,
                                Index place) {
  if (!total.is_plain) return weight * probability_seen<V>(args, total, place);
  return combine_fields<V>(args.layout.parts, total.parts, args.frame.fields, place);
}

// One cell's part of the derivative by a density coefficient or, after those, by a constant.
template <typename V, typename Args>
GANNET_FORMULA V column_derivative(const Args& args, Index column, Index cell) {
  const Index constant = column - args.frame.surface.size();
  if (constant < 0) {
    return load<V>(args.frame.weight_adjoints, cell) * surface_column<V>(args, column, cell);
  }
  const Region& region = args.layout.regions[0];
  return load<V>(args.frame.field_adjoints,
                 field_place(region, cell) + (region.first_constant + constant) * kTileCells);
}

// Starts a cell's adjoints with the part that comes from the totals.
template <typename V, typename Args>
GANNET_FORMULA void start_adjoints(const Args& args, const Region& region, Index cell) {
  const Index place = field_place(region, cell);
  const V weight = exp(load<V>(args.frame.log_weights, cell));
  V weight_adjoint = splat<V>(0);
  clear_fields<V>(args.frame.field_adjoints, region, cell);
  for (Index t = region.totals.begin; t < region.totals.end; ++t) {
    const Total total = args.layout.totals[t];
    if (total.is_plain) {
      spread_to_fields(args.layout.parts, total.parts, args.frame.field_adjoints, place,
                       splat<V>(args.frame.total_adjoints[t]));
      continue;
    }
    const V seen = probability_seen<V>(args, total, place);
    const V adjoint = weight * args.frame.total_adjoints[t];
    weight_adjoint = weight_adjoint + adjoint * seen;
    spread_to_fields(args.layout.parts, total.parts, args.frame.field_adjoints, place,
                     adjoint * (1.0 - seen));
  }
  store(args.frame.weight_adjoints, cell, weight_adjoint);
}

}  // namespace gannet::scr::GANNET_TARGET
