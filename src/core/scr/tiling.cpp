#include "scr/tiling.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "compute/special.hpp"

namespace gannet::scr {

Box bounding_box(const Vector& x, const Vector& y, const std::vector<Index>& order, Range run) {
  Box box{kInfinity, -kInfinity, kInfinity, -kInfinity};
  for (Index i = run.begin; i < run.end; ++i) {
    const Index point = order[i];
    box = {std::min(box.x_low, x[point]), std::max(box.x_high, x[point]),
           std::min(box.y_low, y[point]), std::max(box.y_high, y[point])};
  }
  return box;
}

// A k-d tree whose cuts fall on whole runs.
std::vector<Index> spatial_order(const Vector& x, const Vector& y, Index leaf, Index fan) {
  std::vector<Index> order(x.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<Range> pending{{0, size_of(order)}};
  while (!pending.empty()) {
    const Range run = pending.back();
    pending.pop_back();
    const auto begin = order.begin() + run.begin;
    const auto end = order.begin() + run.end;
    if (run.size() <= leaf) {
      // nth_element leaves an order that depends on the standard library.
      std::sort(begin, end);
      continue;
    }
    const Index unit = run.size() > leaf * fan ? leaf * fan : leaf;
    const Index cut = divide_up(run.size(), unit) / 2 * unit;
    const Box box = bounding_box(x, y, order, run);
    const bool wide = box.x_high - box.x_low >= box.y_high - box.y_low;
    const Vector& along = wide ? x : y;
    const Vector& across = wide ? y : x;
    std::nth_element(begin, begin + cut, end, [&](Index a, Index b) {
      return std::tie(along[a], across[a], a) < std::tie(along[b], across[b], b);
    });
    pending.push_back({run.begin, run.begin + cut});
    pending.push_back({run.begin + cut, run.end});
  }
  return order;
}

}  // namespace gannet::scr
