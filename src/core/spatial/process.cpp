#include "spatial/process.hpp"

#include <algorithm>

#include "compute/require.hpp"

namespace gannet::spatial {

HostView<const Covariance> covariances() {
  static const HostView<const Covariance> all = baseline::cpu_kernels().covariances;
  return all;
}

Index covariance_named(const std::string& name) {
  Index found = 0;
  while (found < covariances().size() && name != covariances()[found].name) ++found;
  require(found < covariances().size(), "a covariance");
  return found;
}

// The cap keeps a polynomial finite where its exponential is already 0.
double correlation(Index covariance, double distance, double range) {
  return covariances()[covariance].at(std::min(distance / usable(range), 1e3));
}

double Process::distance(const Places& from, Index i, const Places& to, Index j) const {
  return spatial::distance(from, i, to, j, is_smooth() ? Path::kChord : Path::kGreatCircle);
}

double Process::correlation(const Places& from, Index i, const Places& to, Index j,
                            Ranges ranges) const {
  const double in_space = spatial::correlation(covariance, distance(from, i, to, j), ranges.space);
  if (!from.has_time()) return in_space;
  return in_space * spatial::correlation(covariance, lag(from, i, to, j), ranges.time);
}

void validate(const Process& process, Index units) {
  if (process.method == Method::kNone) return;
  require(process.units.size() == units && in_range(process.covariance, covariances().size()),
          "the places of a spatial process");
  validate(process.units, process.units);
  if (process.method == Method::kNearestNeighbours)
    require(process.neighbours > 0 && process.neighbours <= 1000, "the number of neighbours");
  if (process.method == Method::kPredictiveProcess) {
    require(!process.knots.tabled() && process.knots.size() > 0, "the knots");
    validate(process.knots, process.units);
  }
}

}  // namespace gannet::spatial
