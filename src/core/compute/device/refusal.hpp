#pragma once

#include <stdexcept>

#include "compute/backend.hpp"

namespace gannet::device {

// For work that was sent to a device that is not usable.
[[noreturn]] inline void refuse() {
  throw std::runtime_error("gannet cannot use a GPU: " + device_status().detail + ".");
}

}  // namespace gannet::device
