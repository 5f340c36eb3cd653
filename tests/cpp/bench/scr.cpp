// Times a batch of capture-recapture likelihoods on the CPU and, if one is usable, on the GPU.
// Usage: gannet_bench_scr [S|M|L [POINTS]]
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "compute/threads.hpp"
#include "scr/likelihood.hpp"
#include "scr/simulation.hpp"

namespace gannet::test {
namespace {

using infer::Need;

Design design_of_size(const std::string& size) {
  if (size != "S" && size != "M" && size != "L")
    throw std::invalid_argument("Sizes are S, M and L.");
  const auto choose = [&](auto s, auto m, auto l) { return size == "S" ? s : size == "M" ? m : l; };
  Design design;
  design.sites_across = choose(10, 20, 32);
  design.cells_across = choose(50, 100, 150);
  design.occasions = choose(5, 5, 10);
  design.density = choose(0.01, 0.01, 0.0145);
  design.lambda0 = 0.1;
  design.sigma = 700;
  design.varied = false;
  return design;
}

struct Timing {
  double milliseconds;  // for each point
  std::vector<infer::Evaluation> results;
};

// The median of three runs, each with its own set-up and transfers.
Timing time_batch(const scr::Model& model, const std::vector<Vector>& points, Need need,
                  const Backend& backend) {
  Monitor monitor;
  Timing timing{};
  Vector runs(3);
  for (double& run : runs) {
    const auto start = std::chrono::steady_clock::now();
    timing.results = scr::Likelihood(model, backend, monitor).evaluate(points, need);
    run =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(runs.begin(), runs.end());
  timing.milliseconds = runs[1] / static_cast<double>(points.size());
  return timing;
}

void check_agreement(const Timing& cpu, const Timing& gpu) {
  for (Index i = 0; i < size_of(cpu.results); ++i) {
    const infer::Evaluation& a = cpu.results[i];
    const infer::Evaluation& b = gpu.results[i];
    if (!(std::abs(a.value - b.value) < 1e-6) ||
        largest_magnitude(add_scaled(a.gradient, -1, b.gradient)) > 1e-5) {
      throw std::runtime_error("The CPU and the GPU disagree, so their times mean nothing.");
    }
  }
}

void run(const std::string& size, Index count) {
  if (count < 1) throw std::invalid_argument("A batch needs a point.");
  const Design design = design_of_size(size);
  const scr::Model model = simulate(design);
  std::vector<Vector> points(count, plausible_point(design));
  for (Index i = 0; i < count; ++i) points[i][kSigma] += 0.05 * std::sin(static_cast<double>(i));

  const Backend processor{false, default_threads(), instruction_set_named("auto")};
  const DeviceStatus device = device_status();
  std::printf("Size %s: %zu detectors, %zu cells, %zu animals, %zu points\n", size.c_str(),
              model.survey.strata[0].site_x.size(), model.survey.strata[0].cell_x.size(),
              model.populations[0].animals.size(), points.size());
  std::printf("CPU: %d threads, %s\nGPU: %s\n", processor.threads,
              name_of(processor.instruction_set).c_str(), device.detail.c_str());
  for (const Need need : {Need::kValue, Need::kGradient}) {
    const char* task = need == Need::kValue ? "value" : "gradient";
    const Timing cpu = time_batch(model, points, need, processor);
    std::printf("%-8s CPU %9.3f ms a point\n", task, cpu.milliseconds);
    if (!device.usable) continue;
    const Timing gpu = time_batch(model, points, need, {true});
    check_agreement(cpu, gpu);
    std::printf("%-8s GPU %9.3f ms a point, %.2f times the CPU's speed\n", task, gpu.milliseconds,
                cpu.milliseconds / gpu.milliseconds);
  }
}

}  // namespace
}  // namespace gannet::test

int main(int count, char** arguments) {
  try {
    gannet::test::run(count > 1 ? arguments[1] : "L", count > 2 ? std::stol(arguments[2]) : 256);
  } catch (const std::exception& failure) {
    std::printf("%s\n", failure.what());
    return 1;
  }
}
