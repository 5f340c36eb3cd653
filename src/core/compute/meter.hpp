#pragma once
// What a run takes from the machine: memory, and energy where its counters can be read.

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace gannet {

// The RAPL counters of Linux's powercap tree, for every processor package or for their memory.
class RaplCounters {
 public:
  enum class Part { kPackage, kMemory };
  RaplCounters(const std::string& root, Part part);

  // Adds what was used in the `seconds` since the last call. No counter may wrap twice in them.
  void sample(double seconds);

  // Nothing if there is no counter, if one could not be read, or if none has moved.
  std::optional<double> joules() const;

 private:
  struct Zone {
    std::string file;
    double range, last;  // in microjoules
  };

  std::vector<Zone> zones_;
  double microjoules_ = 0;
  bool failed_ = false;
};

// A card's energy counter, through NVIDIA's management library, which is loaded only now.
class CardCounter {
 public:
  explicit CardCounter(const std::string& bus_id, const std::string& library = "libnvidia-ml.so.1");
  ~CardCounter();
  CardCounter(const CardCounter&) = delete;
  CardCounter& operator=(const CardCounter&) = delete;

  // Since construction. Nothing without the library, the card or its counter.
  std::optional<double> joules() const;

 private:
  std::optional<double> millijoules() const;

  void* library_ = nullptr;
  void* card_ = nullptr;
  bool initialised_ = false;
  std::optional<double> first_;
};

// The PCI address of the card that CUDA uses, or nothing. The library may number it otherwise.
std::string device_bus_id();

struct Reading {
  double seconds = 0;                  // not those in which the machine slept
  std::optional<double> busy_seconds;  // of all processes, summed over the processors
  std::optional<double> peak_bytes;    // resident, of this process
  std::optional<double> package_joules, memory_joules, card_joules;
};

// Reads from its construction on. A thread of its own samples often enough to see every wrap.
class Meter {
 public:
  // `root` is put before /sys and /proc. An empty `bus_id` means that no card is in use.
  Meter(const std::string& root, const std::string& bus_id);
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  Reading read();

 private:
  using Clock = std::chrono::steady_clock;

  void sample();
  void watch();

  std::string root_;
  RaplCounters packages_, memory_;
  CardCounter card_;
  Clock::time_point started_ = Clock::now(), sampled_ = started_;
  std::optional<double> first_busy_, first_mark_;
  double most_resident_ = 0;
  bool stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::thread watcher_;
};

}  // namespace gannet
