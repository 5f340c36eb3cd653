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
  const bool has_time = process_.units.has_time();
  require(size_of(known_.time_ranges) == (has_time ? slots() : 0), "the ranges in time");
  std::map<std::pair<double, double>, std::vector<Index>> by_ranges;
  for (Index slot = 0; slot < slots(); ++slot) {
    const double space = known_.ranges[slot], time = has_time ? known_.time_ranges[slot] : 0;
    require(std::isfinite(space + time) && space >= 0 && time >= 0, "a range");
    if (space + time > 0) by_ranges[{space, time}].push_back(slot);
  }
  for (auto& [ranges, own] : by_ranges)
    groups_.push_back({{ranges.first, ranges.second}, std::move(own)});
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
