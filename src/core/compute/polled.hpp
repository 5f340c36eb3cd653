#pragma once

#include <algorithm>
#include <chrono>

#include "compute/monitor.hpp"
#include "compute/threads.hpp"

namespace gannet {

// A parallel_for() of short items, in batches that grow until each takes long enough to poll after.
template <typename Body>
void polled_for(Index count, int threads, Monitor& monitor, const Body& body) {
  using Clock = std::chrono::steady_clock;
  Index batch = threads;
  for (Index done = 0; done < count;) {
    const Clock::time_point started = Clock::now();
    const Index size = std::min(batch, count - done);
    parallel_for(size, threads, divide_up(size, 16 * Index{threads}),
                 [&](Index i) { body(done + i); });
    done += size;
    monitor.poll();
    monitor.progress(done, count);
    if (Clock::now() - started < std::chrono::milliseconds(40)) batch *= 4;
  }
}

}  // namespace gannet
