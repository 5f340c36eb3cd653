#include "ssm/cpu/machine.hpp"

namespace gannet::ssm {
namespace {

CpuKernels kernels_for([[maybe_unused]] InstructionSet set) {
#if GANNET_WIDE_VECTORS
  if (set == InstructionSet::kAvx512) return avx512::cpu_kernels();
  if (set == InstructionSet::kAvx2) return avx2::cpu_kernels();
#endif
  return baseline::cpu_kernels();
}

}  // namespace

Machine::Machine(InstructionSet set) : kernels_(kernels_for(set)) {}

void Machine::run(const Routine& routine, const Job& job) {
  assert(job.lanes % kLaneStep == 0 && job.lanes <= kMostLanes);
  if (size_of(registers_) < routine.registers * job.lanes) {
    registers_.resize(routine.registers * job.lanes);
  }
  const bool shared = job.shared_sheet != nullptr;
  const double* sheet = shared ? job.shared_sheet : job.own_sheet;
  // In the order of Space.
  const Frame frame{
      {registers_.data(), job.results.data, sheet, sheet + job.to_next_sheet, job.carried.data,
       routine.constants.data()},
      {registers_.data(), job.results.data, job.own_sheet},
      {job.lanes, job.results.stride, job.sheet_stride, job.sheet_stride, job.carried.stride, 1},
      {false, false, shared, shared, false, true},
      job.lanes,
      job.first_item,
      job.address};
  kernels_.run(view_of(routine.instructions), frame);
}

}  // namespace gannet::ssm
