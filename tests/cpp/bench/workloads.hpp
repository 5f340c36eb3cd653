#pragma once
// The GPU's benchmarks. The small ones only show that they run.

#include "bench/race.hpp"

namespace gannet::test {

std::vector<Workload> scr_workloads(bool small);
std::vector<Workload> jsdm_workloads(bool small);
std::vector<Workload> ssm_workloads(bool small);

}  // namespace gannet::test
