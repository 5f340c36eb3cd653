// Windows has none of these counters, nor file names like theirs.
#ifndef _WIN32
#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "compute/meter.hpp"
#include "support/backends.hpp"

namespace gannet {
namespace {

namespace fs = std::filesystem;
using Part = RaplCounters::Part;

// A made-up powercap tree, whose counters wrap at 1,000 J.
class Tree {
 public:
  Tree() {
    add("0", "package-0");
    add("0:0", "core");
    add("0:1", "dram");
    add("1", "package-1");
    add("2", "psys");
  }
  ~Tree() { fs::remove_all(root_); }
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  std::string root() const { return root_.string(); }
  fs::path file(const std::string& zone, const char* name = "energy_uj") const {
    return root_ / "sys/class/powercap" / ("intel-rapl:" + zone) / name;
  }
  void set(const std::string& zone, int joules) const {
    std::ofstream(file(zone)) << joules << "000000\n";
  }

 private:
  void add(const std::string& zone, const char* name) const {
    fs::create_directories(file(zone).parent_path());
    std::ofstream(file(zone, "name")) << name << '\n';
    std::ofstream(file(zone, "max_energy_range_uj")) << "1000000000\n";
    set(zone, 100);
  }

  fs::path root_ = fs::temp_directory_path() / ("gannet-counters-" + std::to_string(getpid()));
};

TEST_CASE("meter: packages add up through many wraps, and nothing counts twice") {
  const Tree tree;
  RaplCounters packages(tree.root(), Part::kPackage), memory(tree.root(), Part::kMemory);
  CHECK_FALSE(packages.joules());
  for (int step = 1; step <= 10; ++step) {
    for (const char* zone : {"0", "0:0", "2"}) tree.set(zone, (100 + 370 * step) % 1000);
    tree.set("1", 100 + 5 * step);
    tree.set("0:1", (100 + 150 * step) % 1000);
    packages.sample(1);
    memory.sample(1);
  }
  CHECK(packages.joules().value_or(0) == 3750);
  CHECK(memory.joules().value_or(0) == 1500);
}

TEST_CASE("meter: a counter that restarts is not taken for one that wraps") {
  const Tree tree;
  RaplCounters packages(tree.root(), Part::kPackage);
  for (const int joules : {110, 1, 11}) {
    tree.set("0", joules);
    packages.sample(0.1);
  }
  CHECK(packages.joules().value_or(0) == 20);
}

TEST_CASE("meter: one counter that cannot be read leaves no measurement") {
  const Tree tree;
  RaplCounters from_before(tree.root(), Part::kPackage);
  SUBCASE("denied") {
    fs::permissions(tree.file("1"), fs::perms::none);
    // An administrator may read any file, but not a folder in its place.
    if (std::ifstream(tree.file("1"))) {
      fs::remove(tree.file("1"));
      fs::create_directory(tree.file("1"));
    }
  }
  SUBCASE("gone") { fs::remove(tree.file("1")); }
  SUBCASE("no number") { std::ofstream(tree.file("1")) << "n/a\n"; }
  RaplCounters from_after(tree.root(), Part::kPackage);
  tree.set("0", 200);
  for (RaplCounters* counters : {&from_before, &from_after}) {
    counters->sample(1);
    CHECK_FALSE(counters->joules());
  }
}

TEST_CASE("meter: a card is read through a stand-in for NVIDIA's library") {
  CHECK_FALSE(CardCounter("0000:01:00.0", "libgannet-absent.so").joules());
  CHECK_FALSE(CardCounter("0000:02:00.0", GANNET_STAND_IN_NVML).joules());
  const CardCounter card("0000:01:00.0", GANNET_STAND_IN_NVML);
  CHECK(card.joules().value_or(0) == 2.5);
  CHECK(card.joules().value_or(0) == 5);
}

TEST_CASE("meter: it reads this process's memory and time") {
  Meter meter("", "");
  const Reading reading = meter.read();
  CHECK(reading.seconds > 0);
  CHECK(reading.peak_bytes.value_or(0) > 1e6);
  CHECK_FALSE(reading.card_joules);
}

TEST_CASE("meter: the device draws a plausible power") {
  if (test::skipped_without_device()) return;
  if (device_status().build != DeviceBuild::kCuda) {
    MESSAGE("Skipped: an emulation has no card");
    return;
  }
  Meter meter("", device_bus_id());
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const Reading reading = meter.read();
  const double watts = reading.card_joules.value_or(0) / reading.seconds;
  MESSAGE("The card at ", device_bus_id(), " drew ", watts, " W");
  CHECK(watts > 1);
  CHECK(watts < 1500);
}

}  // namespace
}  // namespace gannet
#endif
