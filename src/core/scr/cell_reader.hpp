#pragma once

#include <utility>
#include <vector>

#include "compute/matrix.hpp"

namespace gannet::scr {

// What an integrator on the CPU can say of each cell, for the first member of its last batch.
class CellReader {
 public:
  using Tiles = std::vector<std::pair<Index, Vector>>;  // a number, and its cells' values

  virtual ~CellReader() = default;
  virtual HostView<double> log_weights() const = 0;
  virtual Tiles centre_posterior(Index history) const = 0;

  // Each cell's weight, times the probability of being seen from there.
  virtual void seen_by_cell(Index total, Index tile, HostView<double> seen) const = 0;
};

}  // namespace gannet::scr
