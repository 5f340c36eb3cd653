#include <exception>
#include <mutex>
#include <string>

#include "compute/backend.hpp"
#include "compute/device/buffer.cuh"
#include "compute/device/launch.cuh"
#include "compute/meter.hpp"
#include "compute/threads.hpp"

namespace gannet {
namespace device {

ItemOrder& emulated_item_order() {
  static ItemOrder order = ItemOrder::kForward;
  return order;
}

#ifdef __CUDACC__
struct WriteOne {
  DeviceView<double> out;
  GANNET_DEVICE void operator()(Index i) const { out[i] = 1.0; }
};

// A visible card can still lack matching machine code, so only a real launch proves it usable.
DeviceStatus probe() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error != cudaSuccess || count == 0) {
    cudaGetLastError();
    return {DeviceBuild::kCuda, false,
            std::string("CUDA found no GPU: ") + cudaGetErrorString(error)};
  }
  try {
    DeviceBuffer<double> buffer(1);
    launch(1, WriteOne{buffer.view()});
    int card = 0;
    cudaDeviceProp properties{};
    const bool works = buffer.download(1)[0] == 1.0 && cudaGetDevice(&card) == cudaSuccess &&
                       cudaGetDeviceProperties(&properties, card) == cudaSuccess;
    return {DeviceBuild::kCuda, works, works ? properties.name : "a trial kernel gave no result",
            count};
  } catch (const std::exception& failure) {
    cudaGetLastError();
    return {DeviceBuild::kCuda, false, std::string("a trial kernel failed: ") + failure.what()};
  }
}

constexpr DeviceBuild kBuild = DeviceBuild::kCuda;
#else
DeviceStatus probe() {
  try {
    emulate_faults(true);
  } catch (const DeviceFailure& failure) {
    return {DeviceBuild::kEmulation, false, failure.what()};
  }
  return {DeviceBuild::kEmulation, true, "an emulation on the CPU, through Thrust's OpenMP system"};
}

constexpr DeviceBuild kBuild = DeviceBuild::kEmulation;
#endif

}  // namespace device

DeviceStatus device_status() {
  if (in_forked_child()) {
    return {device::kBuild, false, "this process is a fork, which CUDA does not survive"};
  }
  const std::string fault = device::fatal_fault();
  if (!fault.empty()) {
    return {device::kBuild, false, "it failed (" + fault + "), and R must restart to use it again"};
  }
  // Only success is remembered, since a card that is full or busy now may be free later.
  static std::mutex mutex;
  static DeviceStatus status;
  const std::lock_guard<std::mutex> lock(mutex);
  if (!status.usable) status = device::probe();
  return status;
}

std::string device_bus_id() {
#ifdef __CUDACC__
  std::string id(32, '\0');
  int card = 0;
  if (device_status().usable && cudaGetDevice(&card) == cudaSuccess &&
      cudaDeviceGetPCIBusId(id.data(), static_cast<int>(id.size()), card) == cudaSuccess) {
    return id.substr(0, id.find('\0'));
  }
#endif
  return {};
}

void set_emulated_item_order(ItemOrder order) { device::emulated_item_order() = order; }

}  // namespace gannet
