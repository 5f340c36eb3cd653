#pragma once

#include <vector>

#include "compute/monitor.hpp"
#include "scr/model.hpp"

namespace gannet::scr {

// The chance that an animal's activity centre is in a cell. Animals count through all strata.
struct CentreChance {
  Index animal, cell;
  double chance;
};

// Where each animal lives, averaged over the points, in the cells where that is not negligible.
// It always runs on the CPU. Throws if a point is impossible.
std::vector<CentreChance> activity_centres(Model model, const std::vector<Vector>& points,
                                           int threads, Monitor& monitor);

}  // namespace gannet::scr
