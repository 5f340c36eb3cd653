#include "ssm/machine.hpp"

namespace gannet::ssm {

void Machine::run(const Routine& routine, const Job& job) {
  assert(job.lanes % kLaneStep == 0 && job.lanes <= kMostLanes);
  if (size_of(registers_) < routine.registers * job.lanes) {
    registers_.resize(routine.registers * job.lanes);
  }
  const bool shared = job.shared_context != nullptr;
  const double* context = shared ? job.shared_context : job.own_context;
  // In the order of Space.
  const Frame frame{{registers_.data(), job.results.data, context, context + job.to_next_context,
                     job.carried.data, routine.constants.data()},
                    {registers_.data(), job.results.data, job.own_context},
                    {job.lanes, job.results.stride, job.context_stride, job.context_stride,
                     job.carried.stride, 1},
                    {false, false, shared, shared, false, true},
                    job.lanes,
                    job.first_item,
                    job.address};
  kernels_.run(view_of(routine.instructions), frame);
}

}  // namespace gannet::ssm
