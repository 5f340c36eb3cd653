#include "spatial/places.hpp"

#include <algorithm>
#include <cmath>

#include "compute/require.hpp"

namespace gannet::spatial {

double distance(const Places& from, Index i, const Places& to, Index j, Path path) {
  if (to.tabled()) return to.distances(i, j);
  const double chord = std::sqrt(separation(from, i, to, j));
  if (from.radius == 0) return chord;
  return from.radius * (path == Path::kChord ? chord : 2 * std::asin(std::min(chord / 2, 1.0)));
}

void validate(const Places& places, const Places& reference) {
  const Matrix& given = places.tabled() ? places.distances : places.coords;
  require(places.coords.columns() == reference.coords.columns() && places.radius >= 0 &&
              (!places.tabled() || given.rows() == reference.size()) &&
              all_finite(given.data(), given.rows() * given.columns()),
          "coordinates or distances");
}

}  // namespace gannet::spatial
