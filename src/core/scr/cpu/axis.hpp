#pragma once
// The columns or the rows of cells that lie on a lattice.

#include <algorithm>

#include "compute/aligned.hpp"
#include "compute/matrix.hpp"

namespace gannet::scr {

// Kernels take this many columns or rows at once, and an axis is padded to a multiple of it.
constexpr Index kAxisStep = 8;

// The distinct values, ascending. A lattice has few, so they are gathered before they are sorted.
inline Vector distinct(HostView<const double> values) {
  constexpr Index kFewValues = 4096;
  Vector found;
  Index i = 0;
  for (; i < values.size() && size_of(found) < kFewValues; ++i) {
    if (i > 0 && values[i] == values[i - 1]) continue;
    const auto place = std::lower_bound(found.begin(), found.end(), values[i]);
    if (place == found.end() || *place != values[i]) found.insert(place, values[i]);
  }
  if (i == values.size()) return found;
  for (; i < values.size(); ++i) found.push_back(values[i]);
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

// A binary search, which first tries `guess` and the next place, since cells mostly come in order.
inline Index position_in(const Vector& ascending, double value, Index guess = 0) {
  if (ascending[guess] == value) return guess;
  if (guess + 1 < size_of(ascending) && ascending[guess + 1] == value) return guess + 1;
  return std::lower_bound(ascending.begin(), ascending.end(), value) - ascending.begin();
}

inline Range append_axis(AlignedVector<double>& coordinates, const Vector& ascending) {
  const Index first = size_of(coordinates);
  coordinates.insert(coordinates.end(), ascending.begin(), ascending.end());
  coordinates.resize(first + divide_up(size_of(ascending), kAxisStep) * kAxisStep,
                     ascending.back());
  return {first, size_of(coordinates)};
}

}  // namespace gannet::scr
