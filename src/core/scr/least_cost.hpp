#pragma once

#include <vector>

#include "compute/matrix.hpp"
#include "compute/monitor.hpp"

namespace gannet::scr {

// A straight piece of path. It costs its length times the mean resistance of its two cells.
struct Edge {
  Index from, to;
  double length;
};

// A site's first step, which costs as an edge from the cell that holds the site.
struct Departure {
  Index site;
  Edge edge;
};

// The paths through one mesh. A cell's resistance is exp(covariates * coefficients).
struct PathGraph {
  Index sites = 0;
  Matrix covariates;        // cells by covariates
  std::vector<Edge> edges;  // each usable in both directions
  std::vector<Departure> departures;
};

struct PathCosts {
  Matrix distances;                 // cells by sites, and infinite where no path leads
  std::vector<Matrix> derivatives;  // of log distance, by each coefficient
};

void validate(const PathGraph& graph);

// Dijkstra's algorithm from each site.
PathCosts least_costs(const PathGraph& graph, const Vector& coefficients, bool with_gradient,
                      int threads, Monitor& monitor);

}  // namespace gannet::scr
