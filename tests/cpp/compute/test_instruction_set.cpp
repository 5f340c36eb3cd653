#include "compute/instruction_set.hpp"

#include <doctest/doctest.h>

#include <stdexcept>

namespace gannet::test {

TEST_CASE("instruction sets: each is found by its name, and auto is the widest") {
  const std::vector<InstructionSet> sets = available_instruction_sets();
  CHECK(sets.back() == InstructionSet::kBaseline);
  for (const InstructionSet set : sets) {
    CHECK(instruction_set_named(name_of(set)) == set);
    CHECK(instruction_set_named("auto") >= set);
  }
  CHECK_THROWS_AS(instruction_set_named("mmx"), std::invalid_argument);
}

}  // namespace gannet::test
