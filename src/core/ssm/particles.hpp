#pragma once
// Sequential importance sampling with resampling, for many filters at once.

#include <memory>

#include "compute/backend.hpp"
#include "compute/monitor.hpp"
#include "ssm/contexts.hpp"

namespace gannet::ssm {

struct SystemShape {
  Index particles = 0;
  Index times = 0;
  bool keeps_history = false;

  GANNET_HOST_DEVICE Index slots() const { return keeps_history ? times : 2; }
  GANNET_HOST_DEVICE Index slot(Index time) const { return keeps_history ? time : time % 2; }
};

class ParticleSystem {
 public:
  virtual ~ParticleSystem() = default;

  // Runs a filter for each address, with the contexts from `first` on, and gives the weights by
  // time and then filter. Resampling is systematic.
  virtual std::vector<Weights> run(const Contexts& contexts, Index first,
                                   const std::vector<DrawAddress>& addresses, Monitor& monitor) = 0;

  // Picks `picks` particles of each filter by their last weights, independently, and gives their
  // accumulators, by filter, then accumulator, then pick. A filter with no weight left gives any.
  virtual Vector pick(Index picks) = 0;

  // The states of the ancestors of one pick of each filter, by filter, then state, then time.
  virtual Vector trace(const std::vector<Index>& picks) = 0;
};

std::unique_ptr<ParticleSystem> make_cpu_particles(const Plan& plan, const SystemShape& shape,
                                                   const Backend& backend);
std::unique_ptr<ParticleSystem> make_device_particles(const Plan& plan, const SystemShape& shape);

}  // namespace gannet::ssm
