#pragma once
// The register machine, as compiled for one instruction set. Only plain records cross.

#include <array>
#include <utility>

#include "compute/instruction_set.hpp"
#include "ssm/instruction.hpp"
#include "ssm/weights.hpp"

namespace gannet::ssm {

// A routine runs on a multiple of kLaneStep lanes, up to kMostLanes.
constexpr Index kLaneStep = 8;
constexpr Index kMostLanes = 256;

constexpr Index padded(Index lanes) { return divide_up(lanes, kLaneStep) * kLaneStep; }

// Where each Space is. Row r starts at r * stride, and in a shared space is one number for all
// lanes.
struct Frame {
  std::array<const double*, kSpaces> sources{};
  std::array<double*, kWritableSpaces> targets{};
  std::array<Index, kSpaces> strides{};
  std::array<bool, kSpaces> shared{};
  Index lanes = 0;
  Index first_item = 0;
  DrawAddress address;
};

struct CpuKernels {
  void (*run)(HostView<const Instruction> instructions, const Frame& frame);

  // Sets log weights that are NaN or infinite to -infinity, and gives the running sums of weights.
  Weights (*weigh)(HostView<double> log_weights, HostView<double> sums);
};

namespace baseline {
CpuKernels cpu_kernels();
}
namespace avx2 {
CpuKernels cpu_kernels();
}
namespace avx512 {
CpuKernels cpu_kernels();
}

}  // namespace gannet::ssm
