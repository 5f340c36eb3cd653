#pragma once
// The kernels of covariances and kriging, as compiled for one instruction set. Only plain records
// cross. A "pack" is kLanes consecutive numbers.

#include "compute/instruction_set.hpp"
#include "compute/view.hpp"

namespace gannet::spatial {

constexpr Index kLanes = 16;

using Values = HostView<const double>;
using Buffer = HostView<double>;

// One of those in covariances.hpp. Both functions take distances divided by the range.
struct Covariance {
  const char* name;
  bool is_smooth;  // its realisations are differentiable
  double (*at)(const double& scaled);
  void (*in_place)(Buffer packs);
};

// Distances or lags among some places, and a pack of ranges for them.
struct Separations {
  Values values, inverse_ranges;
};

struct Kernels {
  HostView<const Covariance> covariances;

  void (*correlate)(const Covariance& covariance, Values distances, double range, Buffer out);

  // Pack i of `out` is column i of `matrix` times the packs of `in`, or only the first i + 1 of
  // them if the matrix is upper `triangular`.
  void (*project)(Values matrix, bool triangular, Values in, Buffer out);

  void (*sum_squares)(Values packs, Buffer out);

  // Kriges a place from its neighbours at a pack of ranges. The separations are square matrices of
  // the neighbours and then the place, and `lags` may be empty. `weights` gets a pack for each
  // neighbour and then the variance.
  void (*krige_near)(const Covariance& covariance, const Separations& distances,
                     const Separations& lags, Buffer scratch, Buffer weights);
};

GANNET_DECLARE_CPU_KERNELS(Kernels())

}  // namespace gannet::spatial
