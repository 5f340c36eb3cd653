#pragma once

#include "compute/backend.hpp"
#include "compute/polled.hpp"
#include "spatial/kernels.hpp"

namespace gannet::spatial {

// The kernels, threads and monitor of one call.
class Runner {
 public:
  Runner(const Backend& backend, Monitor& monitor)
      : kriging(kernels_for(backend.instruction_set)),
        threads_(usable_threads(backend.threads)),
        monitor_(&monitor) {}

  template <typename Body>
  void for_each(Index count, const Body& body) const {
    polled_for(count, threads_, *monitor_, body);
  }

  Monitor& monitor() const { return *monitor_; }

  Kernels kriging;

 private:
  int threads_;
  Monitor* monitor_;
};

inline Values read_only(Buffer buffer) {
  return {buffer.size() == 0 ? nullptr : &buffer[0], buffer.size()};
}

}  // namespace gannet::spatial
