#pragma once

#include "compute/matrix.hpp"

namespace gannet::spatial {

// Points, known by their coordinates or else by a table of distances.
struct Places {
  Matrix coords;      // place, axis
  Matrix distances;   // from each of some reference places, to each of these
  double radius = 0;  // if above 0, coordinates are unit vectors on a sphere of this radius
  // If above 0, a further last coordinate is the time, multiplied by this. Only the search for
  // neighbours takes it as a distance.
  double time_scale = 0;

  bool has_time() const { return time_scale > 0; }
  bool tabled() const { return coords.columns() == 0; }
  Index size() const { return tabled() ? distances.columns() : coords.rows(); }
};

// How distance is measured between points on a sphere.
enum class Path { kGreatCircle, kChord };

// In these, if `to` is a table then `from` must be its reference places.
double distance(const Places& from, Index i, const Places& to, Index j,
                Path path = Path::kGreatCircle);

// The time between two places that have one.
double lag(const Places& from, Index i, const Places& to, Index j);

// Rises with the distance, and is quicker: the squared chord, or the table's entry.
inline double separation(const Places& from, Index i, const Places& to, Index j) {
  if (to.tabled()) return to.distances(i, j);
  double sum = 0;
  for (Index axis = 0; axis < from.coords.columns(); ++axis) {
    const double gap = from.coords(i, axis) - to.coords(j, axis);
    sum += gap * gap;
  }
  return sum;
}

// Throws unless `places` are finite, and can be measured from `reference`.
void validate(const Places& places, const Places& reference);

}  // namespace gannet::spatial
