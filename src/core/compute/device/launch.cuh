#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>

#include <new>
#include <numeric>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "compute/backend.hpp"
#include "compute/device/buffer.cuh"

namespace gannet::device {

// Items that share one sum. A warp has this many threads, so their reads coalesce.
constexpr Index kLanes = 32;

ItemOrder& emulated_item_order();

// Visits item (i * step) mod count, which is a permutation when the two are coprime.
template <typename Kernel>
struct Reordered {
  Kernel kernel;
  Index step, count;
  void operator()(Index i) const { kernel(i * step % count); }
};

// Calls kernel(i) for each i in [0, count). An item may write only its own output.
template <typename Kernel>
void launch(Index count, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel>, "a kernel holds only views and values");
  static_assert(sizeof(Kernel) <= 2048, "a kernel must fit in the launch's parameter space");
  if (count <= 0) return;
  const thrust::counting_iterator<Index> first(0);
#ifdef __CUDACC__
  thrust::for_each_n(thrust::cuda::par_nosync, first, count, kernel);
#else
  Index step = 1;
  if (emulated_item_order() == ItemOrder::kReversed) step = count - 1;
  if (emulated_item_order() == ItemOrder::kShuffled) step = count * 5 / 8;
  while (std::gcd(step, count) != 1) ++step;
  thrust::for_each_n(thrust::device, first, count, Reordered<Kernel>{kernel, step, count});
#endif
}

// Runs `work`, and turns Thrust's failures into errors that say what to do.
template <typename Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw std::runtime_error("The GPU has too little free memory. Use the CPU backend.");
  } catch (const thrust::system_error& failure) {
    throw std::runtime_error(std::string("The GPU failed (") + failure.what() +
                             "). Restart R before using it again.");
  }
}

}  // namespace gannet::device
