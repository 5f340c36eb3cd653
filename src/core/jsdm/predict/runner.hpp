#pragma once

#include "jsdm/predict/kernels.hpp"
#include "spatial/runner.hpp"

namespace gannet::jsdm::predict {

using spatial::read_only;

struct Runner : spatial::Runner {
  Runner(const Backend& backend, Monitor& monitor)
      : spatial::Runner(backend, monitor), kernels(kernels_for(backend.instruction_set)) {}

  Kernels kernels;
};

}  // namespace gannet::jsdm::predict
