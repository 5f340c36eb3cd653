#pragma once
// Maps of an open population. Both run on the CPU, and throw if a point is impossible.

#include "scr/centres.hpp"

namespace gannet::scr {

// For each point, cells by primaries: the share of each cohort's superpopulation that is alive
// there, with cohorts side by side. Any detectors and animals of the model are ignored.
std::vector<Matrix> presence_maps(Model model, const std::vector<Vector>& points, int threads,
                                  Monitor& monitor);

// Where each animal lived when it was last seen, averaged over the points.
std::vector<CentreChance> last_centres(Model model, const std::vector<Vector>& points, int threads,
                                       Monitor& monitor);

}  // namespace gannet::scr
