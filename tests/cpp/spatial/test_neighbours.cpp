#include <algorithm>
#include <random>

#include "compute/special.hpp"
#include "spatial/neighbours.hpp"
#include "support/compare.hpp"

namespace gannet::test {
namespace {

using spatial::Places;

// With a `step`, they lie on a lattice, so that many distances tie and some are 0.
Places scattered(Index count, Index axes, double step = 0) {
  std::mt19937_64 engine(count);
  Places places{Matrix(count, axes), {}, 0};
  for (Index i = 0; i < count * axes; ++i) {
    const double x = std::uniform_real_distribution<double>(0, 20)(engine);
    places.coords.data()[i] = step > 0 ? std::floor(x / step) : x;
  }
  return places;
}

double squared_gap(const Places& a, Index i, const Places& b, Index j) {
  double sum = 0;
  for (Index axis = 0; axis < a.coords.columns(); ++axis)
    sum += std::pow(a.coords(i, axis) - b.coords(j, axis), 2);
  return sum;
}

// Each newly chosen unit is offered to every unit that waits.
spatial::NeighbourGraph plain_graph(const Places& units, Index neighbours) {
  std::vector<std::vector<std::pair<double, Index>>> nearest(units.size());
  std::vector<Index> waiting(units.size());
  for (Index i = 0; i < units.size(); ++i) waiting[i] = i;
  spatial::NeighbourGraph graph{{}, std::vector<std::vector<Index>>(units.size())};
  for (auto next = waiting.begin(); !waiting.empty();) {
    const Index unit = graph.order.emplace_back(*next);
    for (const auto& parent : nearest[unit]) graph.parents[unit].push_back(parent.second);
    *next = waiting.back();
    waiting.pop_back();
    for (const Index other : waiting) {
      auto& own = nearest[other];
      const double gap = squared_gap(units, unit, units, other);
      if (size_of(own) == neighbours && gap < own.back().first) own.pop_back();
      if (size_of(own) < neighbours) own.emplace_back(gap, unit);
      std::sort(own.begin(), own.end());
    }
    next = std::max_element(waiting.begin(), waiting.end(), [&](Index a, Index b) {
      return nearest[a][0].first < nearest[b][0].first;
    });
  }
  return graph;
}

TEST_CASE("the neighbour graph is the one that comparing all pairs gives, ties included") {
  Monitor monitor;
  for (const Places& units : {scattered(300, 2), scattered(300, 2, 1), scattered(200, 3, 3),
                              scattered(150, 1, 0.1), scattered(3, 2), scattered(1, 1)}) {
    Places table{{}, Matrix(units.size(), units.size()), 0};
    for (Index i = 0; i < units.size() * units.size(); ++i)
      table.distances.data()[i] = squared_gap(units, i % units.size(), units, i / units.size());
    for (const Index neighbours : {1, 4, 10}) {
      const spatial::NeighbourGraph expected = plain_graph(units, neighbours);
      for (const Places& given : {units, table}) {
        const auto graph = spatial::NeighbourSearch(given).graph(neighbours, monitor);
        CHECK(graph.order == expected.order);
        CHECK(graph.parents == expected.parents);
      }
    }
  }
}

TEST_CASE("the nearest units are those that sorting gives") {
  for (const double step : {0.0, 1.0}) {
    const Places units = scattered(400, 2, step), targets = scattered(50, 2, step);
    const spatial::NeighbourSearch search(units);
    for (Index target = 0; target < targets.size(); ++target) {
      std::vector<Index> sorted(units.size());
      for (Index i = 0; i < units.size(); ++i) sorted[i] = i;
      std::stable_sort(sorted.begin(), sorted.end(), [&](Index a, Index b) {
        return squared_gap(units, a, targets, target) < squared_gap(units, b, targets, target);
      });
      CHECK(search.nearest(targets, target, 500) == sorted);
      sorted.resize(7);
      CHECK(search.nearest(targets, target, 7) == sorted);
    }
  }
}

TEST_CASE("distance on a sphere follows the great circle or the chord") {
  const Places places{matrix_of({{1, 0, 0}, {0, 1, 0}, {-1, 0, 0}}), {}, 2};
  CHECK(distance(places, 0, places, 1) == about(kPi, 1e-12));
  CHECK(distance(places, 0, places, 2) == about(2 * kPi, 1e-12));
  CHECK(distance(places, 0, places, 2, spatial::Path::kChord) == about(4, 1e-12));
}

}  // namespace
}  // namespace gannet::test
