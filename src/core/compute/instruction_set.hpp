#pragma once

#include <string>
#include <vector>

// MinGW misaligns the stack for vectors wider than 128 bits (GCC bug 54412).
// So Windows has only the baseline kernels.
#if defined(__x86_64__) && !defined(_WIN32)
#define GANNET_WIDE_VECTORS 1
#else
#define GANNET_WIDE_VECTORS 0
#endif

namespace gannet {

// kBaseline is what every processor of the architecture has: SSE2 on x86-64, NEON on ARM.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The sets that this build and this processor share, fastest first.
std::vector<InstructionSet> available_instruction_sets();

std::string name_of(InstructionSet set);

// The available set of that name, or the fastest for "auto". Throws for any other name.
InstructionSet instruction_set_named(const std::string& name);

}  // namespace gannet
