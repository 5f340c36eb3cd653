#pragma once
// The kernels of prediction, as compiled for one instruction set. Only plain records cross.
// A "pack" is kLanes consecutive numbers.

#include "compute/instruction_set.hpp"
#include "jsdm/predict/scene.hpp"

namespace gannet::jsdm::predict {

struct Moments {
  double mean = 0;
  double sd = 0;
};

struct Observation {
  Index row = 0;
  Index species = 0;
  double y = 0;
};

// A Gauss-Hermite rule for the standard normal, and the largest residual variance that it suits.
struct Rule {
  double most_variance = 0;
  Values nodes;
  Values log_weights;  // each with its node's square over 2 added
};

// One unit's factors under one pack of draws. They are the level's mean plus its SD times standard
// normal noise, and the kernels work on that noise. Other levels stay at their means.
struct UnitTask {
  Index level = 0;
  Index unit = 0;
  Index first_draw = 0;
  HostView<const Observation> seen;
  HostView<const Rule> rules;
  // Working space, in packs.
  Buffer base;                          // one for each observation
  Buffer loadings;                      // factor, species
  Buffer mode, gradient, step, point;   // one for each factor
  Buffer information, root, wide_root;  // factor, factor
};

// The degrees of freedom of update_unit()'s proposals.
constexpr int kProposalDegrees = 8;

struct Kernels {
  // Sets `out` to the cell's value under each draw, averaged over the factors that are not known.
  void (*predict_cell)(const Scene& scene, Quantity quantity, Index row, Index species, Buffer out);

  void (*accumulate)(Values values, double weight, Buffer total);
  Moments (*moments)(Values values, Index count);

  // Sets two packs: the log-likelihood with the factors integrated out, less the terms that do not
  // depend on the linear predictor, and an estimate of its error. `points` has standard normal
  // vectors, one after another, in a multiple of 2.
  void (*integrate_unit)(const Scene& scene, const UnitTask& task, Values points, Buffer out);

  // Moves the noise in `state` by Metropolis steps. For each step `random` has a pack for each
  // factor, from a multivariate t, and then one of log uniforms.
  void (*update_unit)(const Scene& scene, const UnitTask& task, Values random, Buffer state);

  void (*correlate)(Values distances, double range, Buffer out);

  // Pack i of `out` is column i of `matrix` times the packs of `in`, or only the first i + 1 of
  // them if the matrix is upper `triangular`.
  void (*project)(Values matrix, bool triangular, Values in, Buffer out);

  void (*sum_squares)(Values packs, Buffer out);

  // Kriges a place from its neighbours at a pack of ranges. `distances` is the square matrix of the
  // neighbours and then the place. `weights` gets a pack for each neighbour and then the variance.
  void (*krige_near)(Values distances, Values inverse_ranges, Buffer scratch, Buffer weights);
};

namespace baseline {
Kernels cpu_kernels();
}
namespace avx2 {
Kernels cpu_kernels();
}
namespace avx512 {
Kernels cpu_kernels();
}

inline Kernels kernels_for([[maybe_unused]] InstructionSet set) {
#if GANNET_WIDE_VECTORS
  if (set == InstructionSet::kAvx512) return avx512::cpu_kernels();
  if (set == InstructionSet::kAvx2) return avx2::cpu_kernels();
#endif
  return baseline::cpu_kernels();
}

}  // namespace gannet::jsdm::predict
