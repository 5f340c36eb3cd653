#pragma once
// The CPU's loops: products of small matrices, sums over draws, and tables of hazards.

#include "scr/effects/formulas.hpp"
#include "scr/formulas/field.hpp"

namespace gannet::scr::effects::GANNET_TARGET {

using Pair = Pack<0, 1>;
using Draws = SixteenLanes;
static_assert(Draws::kLanes == kDrawLanes);

// A strip of a product's rows, of which the first `done` are already added.
struct Strip {
  Index row, done;
  Range depths;
};

template <typename V>
GANNET_FORMULA void add_column(const Product& p, const Strip& strip, Index column, const V& sum) {
  const Index place = p.out.first + strip.row + column * p.out.across;
  if (strip.done == 0) return add_to(p.out.values, place, sum);
  double lanes[V::kLanes];  // NOLINT(modernize-avoid-c-arrays): std::array has another target
  store(HostView<double>(lanes, V::kLanes), 0, sum);
  for (Index i = strip.done; i < V::kLanes; ++i) p.out.values[place + i] += lanes[i];
}

template <typename V>
void add_columns(const Product& p, const Strip& strip, Index first_column) {
  for (Index column = first_column; column < p.columns; ++column) {
    V sum = splat<V>(0);
    for (Index k = strip.depths.begin; k < strip.depths.end; ++k) {
      sum = sum + load<V>(p.a.values, p.a.first + strip.row + k * p.a.across) *
                      p.b.values[p.b.first + k * p.b.down + column * p.b.across];
    }
    add_column(p, strip, column, sum);
  }
}

constexpr Index kStripDepth = 128;

// The strip is first copied, since columns that are a power of two apart evict each other.
template <typename V>
void add_strip(const Product& p, const Strip& strip) {
  if (p.columns < 4) return add_columns<V>(p, strip, 0);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
  alignas(GANNET_VECTOR_BYTES) double numbers[kStripDepth * V::kLanes];
  const HostView<double> copy(numbers, kStripDepth * V::kLanes);
  const Index depth = strip.depths.size();
  for (Index k = 0; k < depth; ++k) {
    const Index place = p.a.first + strip.row + (strip.depths.begin + k) * p.a.across;
    store(copy, k * V::kLanes, load<V>(p.a.values, place));
  }
  const Index across = p.b.across;
  Index column = 0;
  for (; column + 4 <= p.columns; column += 4) {
    V first = splat<V>(0), second = splat<V>(0), third = splat<V>(0), fourth = splat<V>(0);
    Index place = p.b.first + strip.depths.begin * p.b.down + column * across;
    for (Index k = 0; k < depth; ++k, place += p.b.down) {
      const V a = load<V>(copy, k * V::kLanes);
      first = first + a * p.b.values[place];
      second = second + a * p.b.values[place + across];
      third = third + a * p.b.values[place + 2 * across];
      fourth = fourth + a * p.b.values[place + 3 * across];
    }
    add_column(p, strip, column, first);
    add_column(p, strip, column + 1, second);
    add_column(p, strip, column + 2, third);
    add_column(p, strip, column + 3, fourth);
  }
  add_columns<V>(p, strip, column);
}

inline void add_transposed_product(const Product& p) {
  for (Index column = 0; column < p.columns; ++column) {
    for (Index row = 0; row < p.rows; ++row) {
      const Index a = p.a.first + row * p.a.down, b = p.b.first + column * p.b.across;
      Index k = 0;
      Pair sums = splat<Pair>(0);
      for (; p.a.across == 1 && p.b.down == 1 && k + Pair::kLanes <= p.depth; k += Pair::kLanes) {
        sums = sums + load<Pair>(p.a.values, a + k) * load<Pair>(p.b.values, b + k);
      }
      double sum = sum_lanes(sums);
      for (; k < p.depth; ++k) sum += p.a.values[a + k * p.a.across] * p.b.values[b + k * p.b.down];
      p.out.values[p.out.first + row + column * p.out.across] += sum;
    }
  }
}

inline void add_product(const Product& p) {
  if (p.rows < Narrow::kLanes) return add_transposed_product(p);
  for (Index k = 0; k < p.depth; k += kStripDepth) {
    const Range depths{k, k + kStripDepth < p.depth ? k + kStripDepth : p.depth};
    Index row = 0;
    for (; p.columns < 4 && row + Wide::kLanes <= p.rows; row += Wide::kLanes) {
      add_columns<Wide>(p, {row, 0, depths}, 0);
    }
    for (; row + Pair::kLanes <= p.rows; row += Pair::kLanes) add_strip<Pair>(p, {row, 0, depths});
    for (; row < p.rows; row += Narrow::kLanes) {
      const Index start = row + Narrow::kLanes <= p.rows ? row : p.rows - Narrow::kLanes;
      add_strip<Narrow>(p, {start, row - start, depths});
    }
  }
}

inline void exponentiate(HostView<double> values) {
  Index i = 0;
  for (; i + Wide::kLanes <= values.size(); i += Wide::kLanes) {
    store(values, i, exp(load<Wide>(values, i)));
  }
  for (; i + Narrow::kLanes <= values.size(); i += Narrow::kLanes) {
    store(values, i, exp(load<Narrow>(values, i)));
  }
  for (; i < values.size(); ++i) values[i] = first_lane(exp(splat<Narrow>(values[i])));
}

inline double log_mean(const HostDraws& tables, Index cell) {
  const Index draws = tables.log_weights.size(), first = tables.place(0, cell, 0);
  auto top = splat<Draws>(-1e300);
  for (Index draw = 0; draw < draws; draw += Draws::kLanes) {
    const auto value = log_draw<Draws>(tables, cell, draw);
    store(tables.totals, first + draw, value);
    top = at_least(value, top);
  }
  const double shift = largest_lane(top);
  auto sum = splat<Draws>(0);
  for (Index draw = 0; draw < draws; draw += Draws::kLanes) {
    sum = sum + exp(load<Draws>(tables.totals, first + draw) - shift);
  }
  return shift + std::log(sum_lanes(sum));
}

inline void reverse(const HostDraws& tables, Index cell, double log_mean, double adjoint,
                    HostView<double> by_log_weights) {
  for (Index draw = 0; draw < tables.log_weights.size(); draw += Draws::kLanes) {
    add_to(by_log_weights, draw, reverse_draw<Draws>(tables, cell, draw, log_mean, adjoint));
  }
}

template <typename Shape>
void tabulate(const HostArgs& args, const HazardRun& run, HostView<double> hazards,
              HostView<double> logs) {
  for (Index i = 0; i < run.cells.size(); i += Pair::kLanes) {
    const Hazard<Pair> hazard =
        hazard_at<Shape, Pair>(args, run.site, *run.set, run.cells.begin + i);
    store(hazards, run.first + i, hazard.value);
    if (logs.size() > 0) store(logs, run.first + i, log_hazard(hazard, *run.set));
  }
}

template <typename Shape>
void differentiate(const HostArgs& args, const HazardRun& run, HostView<const double> by_logs,
                   SetGradient& out) {
  for (Index i = 0; i < run.cells.size(); i += Pair::kLanes) {
    const Pair adjoint = load<Pair>(by_logs, run.first + i);
    if (all_below(magnitude(adjoint), 1e-300)) continue;
    const Index cell = run.cells.begin + i;
    const Hazard<Pair> hazard = hazard_at<Shape, Pair>(args, run.site, *run.set, cell);
    add_hazard_gradient<Shape>(args, run.site, *run.set, cell, hazard, adjoint, out);
  }
}

template <typename Shape>
struct MakeKernels {
  static Kernels make() {
    return {add_product, add_transposed_product, exponentiate,        log_mean,
            reverse,     tabulate<Shape>,        differentiate<Shape>};
  }
};

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this file once
Kernels cpu_kernels(ShapeKind shape) { return make_for_shape<MakeKernels>(shape); }

}  // namespace gannet::scr::effects::GANNET_TARGET
