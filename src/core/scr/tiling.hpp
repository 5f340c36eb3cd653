#pragma once

#include <vector>

#include "compute/matrix.hpp"
#include "scr/records.hpp"

namespace gannet::scr {

// An order of the points in which each run of `leaf` points, and of `leaf * fan`, is compact.
std::vector<Index> spatial_order(const Vector& x, const Vector& y, Index leaf, Index fan);

// The bounding box of the points order[run.begin], ..., order[run.end - 1].
Box bounding_box(const Vector& x, const Vector& y, const std::vector<Index>& order, Range run);

}  // namespace gannet::scr
