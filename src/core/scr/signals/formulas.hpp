#pragma once
// Signal strength in one cell, for a SIMD pack or a GPU thread.

#include "compute/normal_tails.hpp"
#include "scr/formulas/field.hpp"

namespace gannet::scr::signals::GANNET_TARGET {

using namespace gannet::scr::GANNET_TARGET;  // NOLINT(google-build-using-namespace)

constexpr double kHalfLogTwoPi = 0.91893853320467274178;

// Below this margin, the chance of being heard is under 1e-19.
constexpr double kInaudible = -9;

// The distance over which the signal falls in a straight line.
template <typename V, typename Args>
GANNET_FORMULA V path_length(const Args& args, const Site& site, Index cell) {
  const V distance = sqrt(squared_distance<V>(args, site, cell));
  return args.is_spherical ? at_least(distance, 1.0) - 1.0 : distance;
}

template <typename V, typename Args>
GANNET_FORMULA void add_signal(const Args& args, Index number, Index cell, Index place) {
  const Source& source = args.layout.sources[number];
  const SignalSet& set = args.signal_sets[source.set];
  const V length = path_length<V>(args, source.site, cell);
  V margin = length * set.slope + set.peak;
  if (args.is_spherical) {
    margin = margin - log_of_normal(length + 1.0) * (8.6858896380650365530 * set.inverse_sd);
  }
  const V hazard = all_below(margin, kInaudible) ? splat<V>(0) : -log_normal_below(-margin);
  store(args.tables.margins, args.places[number] + cell, margin);
  store(args.tables.hazards, args.places[number] + cell, hazard);
  spread_to_fields(args.layout.links, source.links, args.frame.fields, place, hazard);
}

template <typename Args>
GANNET_FORMULA Range sources_of(const Args& args, const Region& region) {
  return {args.layout.groups[region.groups.begin].sources.begin,
          args.layout.groups[region.groups.end - 1].sources.end};
}

template <typename V, typename Args>
GANNET_FORMULA void tabulate_cell(const Args& args, const Region& region, Index cell) {
  store(args.frame.log_weights, cell, log_cell_weight<V>(args, cell));
  clear_fields<V>(args.frame.fields, region, cell);
  const Range sources = sources_of(args, region);
  for (Index i = sources.begin; i < sources.end; ++i) {
    add_signal<V>(args, i, cell, field_place(region, cell));
  }
}

// The signal of detection `i`, less the threshold, in SDs.
template <typename Args>
GANNET_FORMULA double heard_margin(const Args& args, Index i) {
  const Detection& detection = args.layout.detections[i];
  return detection.saturation * args.signal_sets[detection.set].inverse_sd;
}

// log(cell weight * density of the call's record), but for each detection's 1 / (SD sqrt(2 pi)).
template <typename V, typename Args>
GANNET_FORMULA V log_call(const Args& args, const CaptureHistory& history, Index cell) {
  V total =
      load<V>(args.frame.log_weights, cell) -
      combine_fields<V>(args.layout.parts, args.layout.sums[history.sums.begin].parts,
                        args.frame.fields, field_place(args.layout.regions[history.region], cell));
  for (Index i = history.detections.begin; i < history.detections.end; ++i) {
    const Index place = args.places[args.sources[i]] + cell;
    const V residual = heard_margin(args, i) - load<V>(args.tables.margins, place);
    total = total + load<V>(args.tables.hazards, place) - residual * residual * 0.5;
  }
  return total;
}

template <typename V, typename Args>
GANNET_FORMULA void start_signal_adjoints(const Args& args, const Region& region, Index cell) {
  start_adjoints<V>(args, region, cell);
  const Range sources = sources_of(args, region);
  for (Index i = sources.begin; i < sources.end; ++i) {
    store(args.tables.heard, args.places[i] + cell, splat<V>(0));
    store(args.tables.residuals, args.places[i] + cell, splat<V>(0));
    store(args.tables.squares, args.places[i] + cell, splat<V>(0));
  }
}

template <typename V, typename Args>
GANNET_FORMULA void add_call_adjoints(const Args& args, Index h, Index cell) {
  const CaptureHistory& history = args.layout.histories[h];
  const V adjoint = exp(log_call<V>(args, history, cell) - args.frame.log_sums[h]) *
                    args.frame.history_adjoints[h];
  add_to(args.frame.weight_adjoints, cell, adjoint);
  spread_to_fields(args.layout.parts, args.layout.sums[history.sums.begin].parts,
                   args.frame.field_adjoints,
                   field_place(args.layout.regions[history.region], cell), -adjoint);
  for (Index i = history.detections.begin; i < history.detections.end; ++i) {
    const Index place = args.places[args.sources[i]] + cell;
    const V residual = heard_margin(args, i) - load<V>(args.tables.margins, place);
    add_to(args.tables.heard, place, adjoint);
    add_to(args.tables.residuals, place, adjoint * residual);
    add_to(args.tables.squares, place, adjoint * residual * residual);
  }
}

template <typename V, typename Args>
GANNET_FORMULA void add_signal_gradient(const Args& args, Index number, Index cell,
                                        SignalGradient& out) {
  const Source& source = args.layout.sources[number];
  const SignalSet& set = args.signal_sets[source.set];
  const Index place = args.places[number] + cell;
  const V heard = load<V>(args.tables.heard, place);
  const V by_hazard =
      heard + combine_fields<V>(args.layout.links, source.links, args.frame.field_adjoints,
                                field_place(args.layout.regions[source.region], cell));
  const V margin = load<V>(args.tables.margins, place);
  // The hazard's derivative is the normal's density over its upper tail.
  const V by_margin =
      by_hazard * exp(load<V>(args.tables.hazards, place) - margin * margin * 0.5 - kHalfLogTwoPi);
  const V by_mean = by_margin + load<V>(args.tables.residuals, place);
  out.level += sum_lanes(by_mean) * set.inverse_sd;
  out.slope += sum_lanes(by_mean * path_length<V>(args, source.site, cell)) * set.slope;
  out.sd += sum_lanes(load<V>(args.tables.squares, place) - heard - by_margin * margin);
}

}  // namespace gannet::scr::signals::GANNET_TARGET
