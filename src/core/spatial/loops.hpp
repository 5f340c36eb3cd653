#pragma once
// The kernels of kriging. Include between simd/begin.hpp and simd/end.hpp.

#include "spatial/covariances.hpp"

namespace gannet::spatial::GANNET_TARGET {

inline void correlate(const Covariance& covariance, Values distances, double range, Buffer out) {
  for (Index at = 0; at < distances.size(); at += kLanes)
    store(out, at, load<V>(distances, at) * (1 / range));
  covariance.in_place(out);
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
inline void krige_near(const Covariance& covariance, const Separations& distances,
                       const Separations& lags, Buffer scratch, Buffer weights) {
  const Index side = weights.size() / kLanes;
  const Index last = side - 1;
  const V inverse = pack_at(distances.inverse_ranges, 0);
  for (Index i = 0; i < side; ++i) {
    for (Index j = 0; j < i; ++j)
      set_pack(scratch, i * side + j, inverse * distances.values[i * side + j]);
    covariance.in_place({&scratch[i * side * kLanes], i * kLanes});
    if (lags.values.size() > 0) {
      for (Index j = 0; j < i; ++j)
        set_pack(weights, j, pack_at(lags.inverse_ranges, 0) * lags.values[i * side + j]);
      covariance.in_place({&weights[0], i * kLanes});
      for (Index j = 0; j < i; ++j)
        set_pack(scratch, i * side + j, pack_at(scratch, i * side + j) * pack_at(weights, j));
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
  return {{kCovariances, sizeof(kCovariances) / sizeof(Covariance)},
          correlate,
          project,
          sum_squares,
          krige_near};
}

}  // namespace gannet::spatial::GANNET_TARGET
