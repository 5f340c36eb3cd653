#pragma once
// The kernels of prediction, as compiled for one instruction set. Only plain records cross.
// A "pack" is kLanes consecutive numbers.

#include "compute/instruction_set.hpp"
#include "jsdm/predict/inputs.hpp"

namespace gannet::jsdm::predict {

struct Moments {
  double mean = 0;
  double sd = 0;
};

struct Observation {
  Index row = 0;
  Index species = 0;
  double y = 0, trials = 1;
  bool has_visits = false;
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
  Buffer base, histories;               // one for each observation
  Buffer loadings;                      // factor, species
  Buffer mode, gradient, step, point;   // one for each factor
  Buffer information, root, wide_root;  // factor, factor
};

// The degrees of freedom of update_unit()'s proposals.
constexpr int kProposalDegrees = 8;

struct Kernels {
  // Sets `out` to the cell's value under each draw, averaged over the factors that are not known.
  void (*predict_cell)(const Inputs& inputs, Quantity quantity, Index row, Index species,
                       Buffer out);

  void (*accumulate)(Values values, double weight, Buffer total);
  Moments (*moments)(Values values, Index count);

  // Sets two packs: the log-likelihood with the factors integrated out, less the terms that do not
  // depend on the linear predictor, and an estimate of its error. `points` has standard normal
  // vectors, one after another, in a multiple of 2.
  void (*integrate_unit)(const Inputs& inputs, const UnitTask& task, Values points, Buffer out);

  // Moves the noise in `state` by Metropolis steps. For each step `random` has a pack for each
  // factor, from a multivariate t, and then one of log uniforms.
  void (*update_unit)(const Inputs& inputs, const UnitTask& task, Values random, Buffer state);
};

GANNET_DECLARE_CPU_KERNELS(Kernels())

}  // namespace gannet::jsdm::predict
