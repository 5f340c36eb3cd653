#include "spatial/kriging.hpp"

#include <map>
#include <utility>

#include "compute/require.hpp"

namespace gannet::spatial {

Kriger::Kriger(Process process, Realisations known)
    : process_(std::move(process)), known_(std::move(known)) {
  require(process_.method != Method::kNone && units() > 0 && size_of(known_.ranges) == slots(),
          "the values to krige");
  validate(process_, units());
  std::map<double, std::vector<Index>> by_range;
  for (Index slot = 0; slot < slots(); ++slot) {
    const double range = known_.ranges[slot];
    require(std::isfinite(range) && range >= 0, "a range");
    if (range > 0) by_range[range].push_back(slot);
  }
  for (auto& entry : by_range) groups_.push_back({entry.first, std::move(entry.second)});
}

void Kriger::set_to_prior(Index places, Buffer mean, Buffer variance) const {
  require(mean.size() == places * slots() && variance.size() == mean.size(), "kriging's results");
  for (Index i = 0; i < mean.size(); ++i) {
    mean[i] = 0;
    variance[i] = 1;
  }
}

void Kriger::krige(const Places& targets, Buffer mean, Buffer variance,
                   const Runner& runner) const {
  validate(targets, process_.units);
  set_to_prior(targets.size(), mean, variance);
  if (!groups_.empty()) krige_groups(targets, mean, variance, runner);
}

void Kriger::leave_out(Buffer mean, Buffer variance, const Runner& runner) const {
  set_to_prior(units(), mean, variance);
  if (!groups_.empty()) leave_out_groups(mean, variance, runner);
}

void Kriger::join(const Places& targets, const Places& among, Buffer noise,
                  const Runner& runner) const {
  validate(targets, process_.units);
  require(among.size() == targets.size(), "the distances among new places");
  validate(among, among);
  require(noise.size() == targets.size() * slots(), "the noise");
  if (targets.size() > 0) join_groups(targets, among, noise, runner);
}

}  // namespace gannet::spatial
