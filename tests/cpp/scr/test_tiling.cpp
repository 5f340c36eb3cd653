#include "scr/tiling.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

namespace gannet::test {

TEST_CASE("tiling: a lattice is cut into squares, and squares into blocks") {
  Vector x;
  Vector y;
  for (int column = 0; column < 64; ++column) {
    for (int row = 0; row < 64; ++row) {
      x.push_back(column);
      y.push_back(row);
    }
  }
  const std::vector<Index> order = scr::spatial_order(x, y, 64, 8);
  const auto half_perimeter = [&](Index first, Index count) {
    const scr::Box box = scr::bounding_box(x, y, order, {first, first + count});
    return box.x_high - box.x_low + box.y_high - box.y_low;
  };
  for (Index first = 0; first < 4096; first += 64) CHECK(half_perimeter(first, 64) == 7 + 7);
  for (Index first = 0; first < 4096; first += 512) CHECK(half_perimeter(first, 512) == 15 + 31);
}

TEST_CASE("tiling: every point is kept, even if they coincide") {
  for (const Index count : {1, 64, 65, 513, 1000}) {
    std::vector<Index> order = scr::spatial_order(Vector(count), Vector(count), 64, 8);
    std::sort(order.begin(), order.end());
    std::vector<Index> all(count);
    std::iota(all.begin(), all.end(), 0);
    CHECK(order == all);
  }
}

}  // namespace gannet::test
