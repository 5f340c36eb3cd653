#include "jsdm/predict/kriging.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "compute/require.hpp"

namespace gannet::jsdm::predict {

Kriger::Kriger(Process process) : process_(std::move(process)) {
  require(units() > 0 && units() == process_.units.size() && size_of(process_.ranges) == slots(),
          "a spatial level's scores");
  check_targets(process_.units);
  require(
      process_.knots.rows() == 0 ||
          (!process_.units.tabled() && process_.knots.columns() == process_.units.coords.columns()),
      "knots");
  std::map<double, std::vector<Index>> by_range;
  for (Index slot = 0; slot < slots(); ++slot) {
    const double range = process_.ranges[slot];
    require(std::isfinite(range) && range >= 0, "a range");
    if (range > 0) by_range[range].push_back(slot);
  }
  for (auto& entry : by_range) groups_.push_back({entry.first, std::move(entry.second)});
}

void Kriger::check_targets(const Places& targets) const {
  const Matrix& given = targets.tabled() ? targets.distances : targets.coords;
  require(targets.coords.columns() == process_.units.coords.columns() &&
              (!targets.tabled() || targets.distances.rows() == units()) &&
              all_finite(given.data(), given.rows() * given.columns()),
          "coordinates or distances");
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
  check_targets(targets);
  set_to_prior(targets.size(), mean, variance);
  if (!groups_.empty()) krige_groups(targets, mean, variance, runner);
}

void Kriger::leave_out(Buffer mean, Buffer variance, const Runner& runner) const {
  set_to_prior(units(), mean, variance);
  if (!groups_.empty()) leave_out_groups(mean, variance, runner);
}

void Kriger::join(const Places& targets, const Places& among, Buffer noise,
                  const Runner& runner) const {
  check_targets(targets);
  require(
      among.size() == targets.size() && (!among.tabled() || among.distances.rows() == among.size()),
      "the distances among new units");
  require(noise.size() == targets.size() * slots(), "the factors' noise");
  if (targets.size() > 0) join_groups(targets, among, noise, runner);
}

}  // namespace gannet::jsdm::predict
