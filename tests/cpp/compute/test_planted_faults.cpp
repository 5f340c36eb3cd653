// Faults made on purpose. They are skipped, except when tools/test checks that a sanitizer sees
// them.
#include <doctest/doctest.h>

#include <atomic>
#include <limits>
#include <vector>

#include "compute/threads.hpp"

namespace gannet::test {

TEST_CASE("planted: data race" * doctest::skip()) {
  REQUIRE(usable_threads(2) == 2);
  std::atomic<int> arrived = 0;
  Index shared = 0;
  parallel_for(2, 2, 1, [&](Index i) {
    // Relaxed operations put each item on its own thread, and do not order the writes.
    while (arrived.load(std::memory_order_relaxed) < i) continue;
    shared += i + 1;
    arrived.fetch_add(1, std::memory_order_relaxed);
    while (arrived.load(std::memory_order_relaxed) < 2) continue;
  });
  MESSAGE(shared);
}

TEST_CASE("planted: heap-buffer-overflow" * doctest::skip()) {
  const std::vector<double> values(3);
  const volatile Index size = 4;
  const HostView<const double> too_long(values.data(), size);
  MESSAGE(too_long[size - 1]);
}

TEST_CASE("planted: signed integer overflow" * doctest::skip()) {
  const volatile Index largest = std::numeric_limits<Index>::max();
  MESSAGE(divide_up(largest, 2));
}

}  // namespace gannet::test
