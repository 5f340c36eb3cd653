#include "bench/race.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <limits>
#include <sstream>

#include "compute/require.hpp"

namespace gannet::test {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

double largest_difference(const Vector& a, const Vector& b) {
  if (a.empty() || a.size() != b.size() || !all_finite(a) || !all_finite(b)) return kUnknown;
  return largest_magnitude(add_scaled(a, -1, b));
}

Vector sorted_seconds(const std::function<void()>& run, Index runs) {
  Vector seconds(runs);
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    run();
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds;
}

double median(const Vector& sorted) {
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

std::string shown(double value) {
  std::ostringstream text;
  text << std::setprecision(value < 1000 ? 3 : 6) << (value < 1000 ? value : std::round(value));
  return text.str();
}

std::string spread(const Vector& seconds) {
  if (seconds.empty()) return "not run";
  return shown(median(seconds)) + " (" + shown(seconds.front()) + " to " + shown(seconds.back()) +
         ")";
}

std::string agreement(const Race& race) {
  return (race.agrees() ? "yes: " : "NO: ") + shown(race.difference) + " of " +
         shown(race.tolerance);
}

std::string ratio(const Race& race, const DeviceStatus& device) {
  if (device.build != DeviceBuild::kCuda || race.device_seconds.empty()) return "none";
  return shown(median(race.cpu_seconds) / median(race.device_seconds));
}

std::string summary(const device::Profile::Part& part) {
  const double megabytes = static_cast<double>(part.bytes) / 1e6;
  return std::to_string(part.count) + (part.bytes > 0 ? " of " + shown(megabytes) + " MB" : "") +
         " in " + shown(1000 * part.seconds) + " ms";
}

std::string row(const std::vector<std::string>& cells) {
  std::string text = "|";
  for (const std::string& cell : cells) text += " " + cell + " |";
  return text + "\n";
}

}  // namespace

Race race(const Workload& workload, const Backend& cpu, bool with_device, Index runs) {
  Race race{workload.name, workload.tolerance, kUnknown, {}, {}, {}};
  const Workload::Ready on_cpu = workload.prepare(cpu);
  if (with_device) {
    Backend card = cpu;
    card.on_device = true;
    const Workload::Ready on_device = workload.prepare(card);
    race.difference = largest_difference(on_cpu.results, on_device.results);
    if (!race.agrees() || runs == 0) return race;
    race.device_seconds = sorted_seconds(on_device.run, runs);
    const device::Profiler profiler;
    on_device.run();
    race.profile = profiler.profile();
  }
  race.cpu_seconds = sorted_seconds(on_cpu.run, runs);
  return race;
}

std::string report(const std::vector<Race>& races, const DeviceStatus& device) {
  const char* side = device.build == DeviceBuild::kEmulation ? "Emulation, s" : "GPU, s";
  std::string times =
      row({"Workload", "Agree: difference, of that allowed", "CPU, s", side, "CPU over GPU"}) +
      "|---|---|---|---|---|\n";
  std::string requests;
  for (const Race& race : races) {
    times += row({race.name, device.usable ? agreement(race) : "not run", spread(race.cpu_seconds),
                  spread(race.device_seconds), ratio(race, device)});
    if (race.device_seconds.empty()) continue;
    requests += row({race.name, summary(race.profile.launches), summary(race.profile.uploads),
                     summary(race.profile.downloads), summary(race.profile.allocations)});
  }
  if (requests.empty()) return times;
  return times + "\nIn one more run, which waits for each request so as to time it:\n\n" +
         row({"Workload", "Launches", "Uploads", "Downloads", "Allocations"}) +
         "|---|---|---|---|---|\n" + requests;
}

}  // namespace gannet::test
