#pragma once
// What the sums over draws of an animal's Gaussian field read, on either backend.

#include "compute/view.hpp"

namespace gannet::scr::effects {

// Draws come in multiples of a pack.
constexpr Index kDrawLanes = 16;

// A sum of hazards, each times its site's multiplier. It has `size` rows of a table of hazards, and
// as many sites. The first sum of a sample is the exposure. Each other adds count * phi(sum).
struct DrawSum {
  Index first_row, first_site, size;
  double count;
};

template <template <typename> class View>
struct DrawTables {
  View<const DrawSum> sums;
  View<const double> log_weights;  // by draw
  View<double> totals;             // by sum, then cell, then draw
  Index cells;

  GANNET_HOST_DEVICE Index place(Index sum, Index cell, Index draw) const {
    return (sum * cells + cell) * log_weights.size() + draw;
  }
};

}  // namespace gannet::scr::effects
