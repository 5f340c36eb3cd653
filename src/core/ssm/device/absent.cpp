// Stands in for swarm.cu in a build without CUDA.
#include "compute/device/refusal.hpp"
#include "ssm/swarm.hpp"

namespace gannet::ssm {

std::unique_ptr<Swarm> make_device_swarm(const Plan& /*plan*/, const SwarmShape& /*shape*/) {
  gannet::device::refuse();
}

}  // namespace gannet::ssm
