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

template <typename T>
HostView<T> part_of(HostView<T> whole, Index first, Index size) {
  return {size == 0 ? nullptr : &whole[first], size};
}

}  // namespace gannet::jsdm::predict
