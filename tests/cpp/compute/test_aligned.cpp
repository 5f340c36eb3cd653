#include "compute/aligned.hpp"

#include <doctest/doctest.h>

namespace gannet::test {

TEST_CASE("aligned: arrays of any length start on a cache line") {
  std::vector<AlignedVector<char>> arrays;
  for (const Index size : {1, 2, 3, 65, 1000}) {
    CHECK(reinterpret_cast<std::uintptr_t>(arrays.emplace_back(size).data()) % 64 == 0);
  }
}

}  // namespace gannet::test
