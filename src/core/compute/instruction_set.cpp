#include "compute/instruction_set.hpp"

#include <stdexcept>

namespace gannet {

std::vector<InstructionSet> available_instruction_sets() {
  std::vector<InstructionSet> sets;
#if GANNET_WIDE_VECTORS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      sets.push_back(InstructionSet::kAvx512);
    }
    sets.push_back(InstructionSet::kAvx2);
  }
#endif
  sets.push_back(InstructionSet::kBaseline);
  return sets;
}

std::string name_of(InstructionSet set) {
  if (set == InstructionSet::kAvx512) return "avx512";
  if (set == InstructionSet::kAvx2) return "avx2";
#ifdef __aarch64__
  return "neon";
#else
  return "baseline";
#endif
}

InstructionSet instruction_set_named(const std::string& name) {
  for (const InstructionSet set : available_instruction_sets()) {
    if (name == "auto" || name == name_of(set)) return set;
  }
  throw std::invalid_argument("This processor has no instruction set named '" + name + "'.");
}

}  // namespace gannet
