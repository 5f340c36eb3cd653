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

// How one point's population divides between zones of the mesh. Each matrix has a column for each.
struct ZoneSums {
  Vector expected;  // by stratum, over the whole mesh
  Matrix masses;    // by stratum, the share of its centres
  Matrix seen;      // by total, the share of its stratum's centres that are there and are seen
  Matrix animals;   // by animal, the chance that its centre is there
};

// `zones` numbers each cell of each stratum, with -1 for none. It runs as activity_centres() does.
std::vector<ZoneSums> zone_sums(Model model, const std::vector<std::vector<Index>>& zones,
                                Index zone_count, const std::vector<Vector>& points, int threads,
                                Monitor& monitor);

}  // namespace gannet::scr
