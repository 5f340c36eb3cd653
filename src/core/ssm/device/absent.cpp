// Stands in for particles.cu in a build without CUDA.
#include "compute/device/refusal.hpp"
#include "ssm/particles.hpp"

namespace gannet::ssm {

std::unique_ptr<ParticleSystem> make_device_particles(const Plan& /*plan*/,
                                                      const SystemShape& /*shape*/) {
  gannet::device::refuse();
}

}  // namespace gannet::ssm
