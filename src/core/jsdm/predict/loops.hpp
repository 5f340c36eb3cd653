#pragma once
// The kernels of kriging, and the table of all kernels. Compiled once for each instruction set.

#include "jsdm/predict/unit_loops.hpp"

namespace gannet::jsdm::predict::GANNET_TARGET {

// Correlations under 1e-100 count as zero, so that their products are never subnormal and slow.
GANNET_FORMULA V correlation(const V& exponent) {
  return where_below(exponent, -230.0, splat<V>(0), exp(exponent));
}

inline void correlate(Values distances, double range, Buffer out) {
  for (Index at = 0; at < distances.size(); at += kLanes) {
    store(out, at, correlation(load<V>(distances, at) * (-1 / range)));
  }
}

inline void project(Values matrix, bool triangular, Values in, Buffer out) {
  const Index rows = in.size() / kLanes;
  for (Index column = 0; column < matrix.size() / rows; ++column) {
    const Index end = triangular ? column + 1 : rows;
    const double* entries = &matrix[column * rows];
    V even = splat<V>(0);
    V odd = end % 2 == 0 ? splat<V>(0) : pack_at(in, end - 1) * entries[end - 1];
    for (Index row = 0; row + 1 < end; row += 2) {
      even = even + pack_at(in, row) * entries[row];
      odd = odd + pack_at(in, row + 1) * entries[row + 1];
    }
    set_pack(out, column, even + odd);
  }
}

inline void sum_squares(Values packs, Buffer out) {
  set_pack(out, 0, squared_length(packs, packs.size() / kLanes));
}

// The last row of the Cholesky factor holds the place's whitened correlations and its SD.
inline void krige_near(Values distances, Values inverse_ranges, Buffer scratch, Buffer weights) {
  const Index side = weights.size() / kLanes;
  const Index last = side - 1;
  const V decay = -pack_at(inverse_ranges, 0);
  for (Index i = 0; i < side; ++i) {
    for (Index j = 0; j < i; ++j) {
      set_pack(scratch, i * side + j, correlation(decay * distances[i * side + j]));
    }
    set_pack(scratch, i * side + i, splat<V>(1));
  }
  factorise(scratch, side, 1e-14);
  for (Index j = 0; j < last; ++j) set_pack(weights, j, pack_at(scratch, last * side + j));
  solve_upper(scratch, side, last, weights);
  const V sd = pack_at(scratch, last * side + last);
  set_pack(weights, last, sd * sd);
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this file once
Kernels cpu_kernels() {
  return {predict_cell, accumulate, moments,     integrate_unit, update_unit,
          correlate,    project,    sum_squares, krige_near};
}

}  // namespace gannet::jsdm::predict::GANNET_TARGET
