#pragma once

#include <utility>
#include <vector>

#include "compute/monitor.hpp"
#include "spatial/places.hpp"

namespace gannet::spatial {

// Each unit in `order` is the farthest from all before it, and has the nearest of those as parents:
// the maximin ordering (Guinness 2018).
struct NeighbourGraph {
  std::vector<Index> order;
  std::vector<std::vector<Index>> parents;  // by unit, from the nearest
};

// A k-d tree (Bentley 1975) of the units, which must outlive it. A table has no axes to split, so
// it is read whole.
class NeighbourSearch {
 public:
  explicit NeighbourSearch(const Places& units);

  // From the nearest. Of two that tie, the lower number comes first.
  std::vector<Index> nearest(const Places& targets, Index target, Index count) const;

  NeighbourGraph graph(Index neighbours, Monitor& monitor) const;

 private:
  using Found = std::vector<std::pair<double, Index>>;  // separations and units, ascending

  template <typename Visit>
  void search(const Places& targets, Index target, double reach, const Visit& visit) const;
  template <typename Allows>
  Found nearest_with_ties(const Places& targets, Index target, Index count,
                          const Allows& allows) const;
  std::vector<Index> maximin_order(Monitor& monitor) const;

  const Places* units_;
  // A node is a run of `tree_`. Its middle unit splits the rest, on the axis at its place.
  std::vector<Index> tree_, axes_;
};

}  // namespace gannet::spatial
