#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>
#ifdef __CUDACC__
#include <thrust/system/cuda/error.h>
#endif

#include <limits>
#include <new>
#include <numeric>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "compute/backend.hpp"
#include "compute/device/buffer.cuh"
#include "compute/device/refusal.hpp"

namespace gannet::device {

// Items that share one sum. A warp has this many threads, so their reads coalesce.
constexpr Index kLanes = 32;

ItemOrder& emulated_item_order();

// A kernel's threads may take this many registers, unless it names a `kRegisterLimit` of its own.
template <typename Kernel, typename = void>
inline constexpr int kRegistersOf = 64;
template <typename Kernel>
inline constexpr int kRegistersOf<Kernel, std::void_t<decltype(Kernel::kRegisterLimit)>> =
    Kernel::kRegisterLimit;

#ifdef __CUDACC__
constexpr int kBlockThreads = 128;
constexpr int kRegistersOfProcessor = 1 << 16;

// Thrust's for_each gives each thread two items, which halves the threads of a small launch and
// made the larger kernels spill.
template <typename Kernel>
__global__ void __launch_bounds__(kBlockThreads,
                                  kRegistersOfProcessor / kBlockThreads / kRegistersOf<Kernel>)
    run_items(const Kernel kernel, Index count) {
  const Index item = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (item < count) kernel(item);
}

template <typename Kernel>
void start(Index count, const Kernel& kernel) {
  const Index blocks = divide_up(count, kBlockThreads);
  if (blocks > std::numeric_limits<int>::max()) throw std::bad_alloc();  // no card holds as much
  cudaGetLastError();  // an earlier call has reported its own
  run_items<<<static_cast<unsigned>(blocks), kBlockThreads>>>(kernel, count);
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess && Profiler::is_active()) error = cudaDeviceSynchronize();
  if (error == cudaErrorMemoryAllocation) throw std::bad_alloc();  // for the threads' stacks
  if (error != cudaSuccess) throw thrust::system_error(error, thrust::cuda_category(), "a launch");
}
#else
// Visits item (i * step) mod count, which is a permutation when the two are coprime.
template <typename Kernel>
void start(Index count, const Kernel& kernel) {
  Index step = 1;
  if (emulated_item_order() == ItemOrder::kReversed) step = count - 1;
  if (emulated_item_order() == ItemOrder::kShuffled) step = count * 5 / 8;
  while (std::gcd(step, count) != 1) ++step;
  thrust::for_each_n(thrust::device, thrust::counting_iterator<Index>(0), count,
                     [=](Index i) { kernel(i * step % count); });
}
#endif

// Calls kernel(i) for each i in [0, count), and does not wait. An item writes only its own output.
template <typename Kernel>
void launch(Index count, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel>, "a kernel holds only views and values");
  static_assert(sizeof(Kernel) <= 2048, "a kernel must fit in the launch's parameter space");
  if (count > 0) Profiler::record(&Profile::launches, 0, [&] { start(count, kernel); });
}

// Runs `work` if the device is usable, and turns its failures into errors that say what to do.
template <typename Work>
auto guarded(const Work& work) {
  if (!device_status().usable) refuse();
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
