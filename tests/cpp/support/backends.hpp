#pragma once
// A test is written once, and run on each way that this build and machine have of computing.

#include <doctest/doctest.h>

#include <string>

#include "compute/backend.hpp"

namespace gannet::test {

// ctest counts a test that prints this as skipped.
inline bool skipped_without_device() {
  const std::string name = doctest::getContextOptions()->currentTest->m_name;
  REQUIRE_MESSAGE(name.find("device") != std::string::npos,
                  "tools/gpu-check finds the GPU's tests by the word 'device' in their names");
  const DeviceStatus status = device_status();
  if (!status.usable) MESSAGE("Skipped: ", status.detail);
  return !status.usable;
}

// Calls body() for each order in which kernels can take their items, which exposes a race.
template <typename Body>
void in_each_item_order(const Body& body) {
  for (const ItemOrder order : {ItemOrder::kShuffled, ItemOrder::kReversed, ItemOrder::kForward}) {
    CAPTURE(order);
    set_emulated_item_order(order);
    body();
  }
}

// Each of these calls body(backend).
struct Cpu {
  template <typename Body>
  static void run(const Body& body) {
    for (const InstructionSet set : available_instruction_sets()) {
      CAPTURE(name_of(set));
      body(Backend{false, 2, set});
    }
  }
};

struct Device {
  template <typename Body>
  static void run(const Body& body) {
    if (skipped_without_device()) return;
    set_emulated_item_order(ItemOrder::kShuffled);
    body(Backend{true});
  }
};

}  // namespace gannet::test

TYPE_TO_STRING_AS("cpu", gannet::test::Cpu);
TYPE_TO_STRING_AS("device", gannet::test::Device);
