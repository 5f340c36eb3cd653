#pragma once
// Counts and times what the host asks of the device.

#include <chrono>
#include <mutex>

#include "compute/view.hpp"

namespace gannet::device {

struct Profile {
  struct Part {
    Index count = 0, bytes = 0;
    double seconds = 0;
  };
  Part launches, uploads, downloads, allocations;
};

// While it lives, requests are made one at a time and each is waited for, so that their times are
// their own. That slows the work. Make and destroy it while no other thread uses the device.
class Profiler {
 public:
  Profiler() { active() = this; }
  ~Profiler() { active() = nullptr; }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  const Profile& profile() const { return profile_; }
  static bool is_active() { return active() != nullptr; }

  template <typename Request>
  static void record(Profile::Part Profile::*kind, Index bytes, const Request& request) {
    if (!is_active()) return request();
    const std::lock_guard<std::mutex> lock(active()->mutex_);
    const auto start = std::chrono::steady_clock::now();
    request();
    Profile::Part& part = active()->profile_.*kind;
    part.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    part.bytes += bytes;
    ++part.count;
  }

 private:
  static Profiler*& active() {
    static Profiler* profiler = nullptr;
    return profiler;
  }

  Profile profile_;
  std::mutex mutex_;
};

}  // namespace gannet::device
