#include "bench/race.hpp"

#include <doctest/doctest.h>

#include <cmath>

namespace gannet::test {
namespace {

const DeviceStatus kCard{DeviceBuild::kCuda, true, "a card"};

// The CPU's results are 1 and 2.
Race race_with(const Vector& results) {
  const auto prepare = [=](const Backend& backend) {
    return Workload::Ready{backend.on_device ? results : Vector{1, 2}, [] {}};
  };
  return race({"sums", 0.01, prepare}, {}, true, 3);
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST_CASE("race: sides that disagree are not timed, and get no ratio") {
  CHECK(race_with({1, 2.005}).device_seconds.size() == 3);
  for (const Vector& results : std::vector<Vector>{{1, 2.02}, {1, std::nan("")}, {1}, {}}) {
    const Race result = race_with(results);
    CHECK_FALSE(result.agrees());
    CHECK(has(report({result}, kCard), "| sums | NO: "));
    CHECK(has(report({result}, kCard), "| not run | not run | none |"));
  }
}

TEST_CASE("race: a card gets the ratio of the medians, and an emulation none") {
  const Race result{"sums", 0.01, 0.002, {2, 6, 7}, {0.25, 0.5, 4}, {}};
  CHECK(has(report({result}, kCard), "| yes: 0.002 of 0.01 | 6 (2 to 7) | 0.5 (0.25 to 4) | 12 |"));
  const std::string emulated = report({result}, {DeviceBuild::kEmulation, true, "an emulation"});
  CHECK(has(emulated, "| Emulation, s |"));
  CHECK(has(emulated, "(0.25 to 4) | none |"));
}

}  // namespace
}  // namespace gannet::test
