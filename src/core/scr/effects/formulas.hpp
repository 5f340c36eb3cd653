#pragma once
// One cell at some draws of an animal's field: a SIMD pack of them, or one on a GPU thread.

#include "scr/formulas/series.hpp"

namespace gannet::scr::effects::GANNET_TARGET {

using namespace gannet::scr::GANNET_TARGET;  // NOLINT(google-build-using-namespace)

// The log of the draw's weight, times the part of the history's probability that the sums give.
template <typename V, typename Tables>
GANNET_FORMULA V log_draw(const Tables& tables, Index cell, Index draw) {
  V total = load<V>(tables.log_weights, draw) - load<V>(tables.totals, tables.place(0, cell, draw));
  for (Index sum = 1; sum < tables.sums.size(); ++sum) {
    total = total + saturation(load<V>(tables.totals, tables.place(sum, cell, draw))) *
                        tables.sums[sum].count;
  }
  return total;
}

// Replaces each sum by its adjoint, given that of the cell's `log_mean`. Returns the log weight's.
template <typename V, typename Tables>
GANNET_FORMULA V reverse_draw(const Tables& tables, Index cell, Index draw, double log_mean,
                              double adjoint) {
  const V share = exp(log_draw<V>(tables, cell, draw) - log_mean) * adjoint;
  store(tables.totals, tables.place(0, cell, draw), -share);
  for (Index sum = 1; sum < tables.sums.size(); ++sum) {
    const Index place = tables.place(sum, cell, draw);
    store(tables.totals, place,
          share * saturation_derivative(load<V>(tables.totals, place)) * tables.sums[sum].count);
  }
  return share;
}

}  // namespace gannet::scr::effects::GANNET_TARGET
