// Races the CPU against the GPU, and prints the result as Markdown.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/workloads.hpp"
#include "compute/threads.hpp"

namespace gannet::test {
namespace {

constexpr const char* kUsage =
    "Usage: gannet_bench [--small] [--agreement] [scr] [jsdm] [ssm]\n"
    "       gannet_bench --device\n"
    "--agreement compares the sides and times nothing. --device only names the GPU.";

enum Status : std::uint8_t { kAgreed = 0, kFailed = 1, kNoDevice = 3 };

Status run(std::vector<std::string> arguments) {
  const auto take = [&](const char* option) {
    const auto end = std::remove(arguments.begin(), arguments.end(), option);
    const bool found = end != arguments.end();
    arguments.erase(end, arguments.end());
    return found;
  };
  const DeviceStatus device = device_status();
  if (take("--device")) {
    std::puts(device.detail.c_str());
    return device.usable ? kAgreed : kNoDevice;
  }
  const bool small = take("--small");
  const int runs = take("--agreement") ? 0 : 3;
  const std::map<std::string, std::vector<Workload> (*)(bool)> families{
      {"scr", scr_workloads}, {"jsdm", jsdm_workloads}, {"ssm", ssm_workloads}};
  if (arguments.empty()) arguments = {"scr", "jsdm", "ssm"};
  for (const std::string& family : arguments) {
    if (families.count(family) == 0) throw std::invalid_argument(kUsage);
  }

  const Backend cpu{false, default_threads(), instruction_set_named("auto")};
  std::vector<Race> races;
  for (const std::string& family : arguments) {
    for (const Workload& workload : families.at(family)(small)) {
      std::fprintf(stderr, "%s\n", workload.name.c_str());
      races.push_back(race(workload, cpu, device.usable, runs));
    }
  }
  std::printf("The CPU has %d threads and %s. %s %s.\n", cpu.threads,
              name_of(cpu.instruction_set).c_str(),
              device.usable ? "The GPU is" : "No GPU is usable:", device.detail.c_str());
  if (runs > 0)
    std::puts("A time is the median of 3 runs, with their range, and includes transfers.");
  std::printf("\n%s", report(races, device).c_str());
  if (!device.usable) return kNoDevice;
  const auto agrees = [](const Race& one) { return one.agrees(); };
  return std::all_of(races.begin(), races.end(), agrees) ? kAgreed : kFailed;
}

}  // namespace
}  // namespace gannet::test

int main(int count, char** arguments) {
  try {
    return gannet::test::run({arguments + 1, arguments + count});
  } catch (const std::exception& failure) {
    std::puts(failure.what());
    return gannet::test::kFailed;
  }
}
