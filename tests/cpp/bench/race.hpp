#pragma once
// One workload on the CPU and on the device: whether they agree, and what each takes.

#include <functional>
#include <string>
#include <vector>

#include "compute/backend.hpp"
#include "compute/device/profile.hpp"
#include "compute/matrix.hpp"

namespace gannet::test {

struct Workload {
  struct Ready {
    Vector results;             // of a first run, which also warms the backend up
    std::function<void()> run;  // what is timed
  };

  std::string name;
  double tolerance;  // of the largest difference between the two sides' results
  std::function<Ready(const Backend&)> prepare;
};

struct Race {
  std::string name;
  double tolerance;
  double difference;                   // NaN if any result is not finite, or without a device
  Vector cpu_seconds, device_seconds;  // in order. There are none if the sides disagree
  device::Profile profile;             // of one more run

  bool agrees() const { return difference <= tolerance; }
};

// Only the CPU runs unless `with_device`.
Race race(const Workload& workload, const Backend& cpu, bool with_device, Index runs);

// Markdown tables. Only a real card that agrees with the CPU gets a ratio.
std::string report(const std::vector<Race>& races, const DeviceStatus& device);

}  // namespace gannet::test
