#pragma once

#include "compute/view.hpp"

namespace gannet {

// The core's link to whoever waits for it. Only the calling thread uses it.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // Called between bounded pieces of work. Throw from here to stop the computation.
  virtual void poll() {}

  // Reports that `done` of `total` steps of the current task are finished.
  virtual void progress(Index /*done*/, Index /*total*/) {}
};

}  // namespace gannet
