#pragma once
// The factors of one level's units, given responses `y` (row, species; NaN where there is none).
// The level's mean and variance are their prior. Every other level stays at its mean.

#include <cstdint>

#include "jsdm/predict/runner.hpp"

namespace gannet::jsdm::predict {

struct Integrals {
  Index pairs = 0;       // of points, in a multiple of 2
  Index first_unit = 0;  // the number of the level's first unit among all that will be integrated
  Buffer values;         // draw, unit: log-likelihoods less the terms free of the linear predictor
  Buffer errors;         // unit: an estimate of their root-mean-square error
};

void integrate_units(const Inputs& inputs, Index level, Values y, const Integrals& integrals,
                     const Runner& runner);

struct Sweep {
  std::uint32_t seed = 0;
  Index number = 0;  // differs between the sweeps of one seed
  Index steps = 0;
  HostView<const Index> keys;  // of each unit's random numbers
};

// Moves `noise` (draw, factor, unit), which is the factors less their prior mean over their prior
// SD, by steps that keep its posterior. Units without a response are left alone.
void update_units(const Inputs& inputs, Index level, Values y, const Sweep& sweep, Buffer noise,
                  const Runner& runner);

// Standard normals for each unit in turn, which depend on its key and not on the other units.
void draw_noise(const Sweep& sweep, Buffer noise, const Runner& runner);

}  // namespace gannet::jsdm::predict
