#pragma once
// Where the animals are. All of these run on the CPU, and throw if a point is impossible.

#include <vector>

#include "compute/backend.hpp"
#include "compute/monitor.hpp"
#include "scr/model.hpp"

namespace gannet::scr {

// The probability that an animal's activity centre is in a cell. Animals count through all strata.
struct CentreProbability {
  Index animal, cell;
  double probability;
};

// The posterior of each animal's centre, averaged over the points, where it is not negligible. In
// an open population it is the centre when last seen. They are in order of animal, and then cell.
std::vector<CentreProbability> activity_centres(Model model, const std::vector<Vector>& points,
                                                const Backend& backend, Monitor& monitor);

// Where animals have random effects: for each, the share of its expected visits that each cell of
// its stratum would get.
std::vector<Vector> space_use(Model model, const std::vector<Vector>& points,
                              const Backend& backend, Monitor& monitor);

// How a closed population divides between zones of the mesh. Each matrix has a column for each.
struct ZoneSums {
  Vector expected;  // by stratum, over the whole mesh
  Matrix masses;    // by stratum, the share of its centres
  Matrix seen;      // by total, the share of its stratum's centres that are there and are seen
  Matrix animals;   // by animal, the probability that its centre is there
  Matrix members;   // by animal and then class, the probability that it is also of that class
};

// For each point. `zones` numbers each cell of each stratum, with -1 for none.
std::vector<ZoneSums> zone_sums(Model model, const std::vector<std::vector<Index>>& zones,
                                Index zone_count, const std::vector<Vector>& points,
                                const Backend& backend, Monitor& monitor);

// For each point, cells by primaries: the share of each cohort's superpopulation that is alive
// there, with cohorts side by side. The open model's detectors and animals are ignored.
std::vector<Matrix> presence_maps(Model model, const std::vector<Vector>& points,
                                  const Backend& backend, Monitor& monitor);

}  // namespace gannet::scr
