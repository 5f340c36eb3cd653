#include "spatial/places.hpp"

#include <algorithm>
#include <cmath>

#include "compute/require.hpp"

namespace gannet::spatial {

double distance(const Places& from, Index i, const Places& to, Index j, Path path) {
  if (to.tabled()) return to.distances(i, j);
  double squares = 0;
  for (Index axis = 0; axis < from.coords.columns() - (from.has_time() ? 1 : 0); ++axis) {
    const double gap = from.coords(i, axis) - to.coords(j, axis);
    squares += gap * gap;
  }
  const double chord = std::sqrt(squares);
  if (from.radius == 0) return chord;
  return from.radius * (path == Path::kChord ? chord : 2 * std::asin(std::min(chord / 2, 1.0)));
}

double lag(const Places& from, Index i, const Places& to, Index j) {
  const Index last = from.coords.columns() - 1;
  return std::abs(from.coords(i, last) - to.coords(j, last)) / from.time_scale;
}

void validate(const Places& places, const Places& reference) {
  const Matrix& given = places.tabled() ? places.distances : places.coords;
  require(places.coords.columns() == reference.coords.columns() && places.radius >= 0 &&
              places.time_scale == reference.time_scale &&
              (!places.has_time() || places.coords.columns() > 1) &&
              (!places.tabled() || given.rows() == reference.size()) &&
              all_finite(given.data(), given.rows() * given.columns()),
          "coordinates or distances");
}

}  // namespace gannet::spatial
