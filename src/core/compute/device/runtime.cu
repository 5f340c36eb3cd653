#include "compute/device/runtime.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <sstream>
#include <utility>

#include "compute/device/refusal.hpp"

namespace gannet::device {
namespace {

void*& current_stream() {
  thread_local void* stream = nullptr;
  return stream;
}

struct Memory {
  Index free_bytes, threads;  // the most threads that the card holds at once
};

// What is known of the card's health. Chains share it.
struct Health {
  std::mutex mutex;
  std::string fatal_fault;
  std::string setting;  // of an emulation, with the requests since it changed
  Index requests = 0;
};

Health& health() {
  static Health known;
  return known;
}

}  // namespace

#ifdef __CUDACC__
namespace {

void check(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) fail_for_memory();
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

int attribute(cudaDeviceAttr which) {
  int card = 0, value = 0;
  check(cudaGetDevice(&card));
  check(cudaDeviceGetAttribute(&value, which, card));
  return value;
}

Memory memory() {
  std::size_t free_bytes = 0, total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes));
  return {static_cast<Index>(free_bytes), Index{attribute(cudaDevAttrMultiProcessorCount)} *
                                              attribute(cudaDevAttrMaxThreadsPerMultiProcessor)};
}

// An error that outlasts being read has ended the context. But a card that is full, or that another
// process holds, has given none yet, and may later.
void examine_context() {
  cudaGetLastError();
  const cudaError_t error = cudaDeviceSynchronize();
  if (error == cudaErrorMemoryAllocation) return;
  if (error == cudaErrorDevicesUnavailable) throw DeviceFailure("The GPU is busy.");
  const std::lock_guard<std::mutex> lock(health().mutex);
  if (error != cudaSuccess) health().fatal_fault = cudaGetErrorString(error);
}

void read_setting() {}

}  // namespace

// It waits for the default stream, so buffers that chains share are ready for it.
Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  handle_ = stream;
}

Stream::~Stream() { cudaStreamDestroy(static_cast<cudaStream_t>(handle_)); }

void transfer(Transfer direction, void* to, const void* from, Index bytes) {
  const cudaMemcpyKind kind =
      direction == Transfer::kUpload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  check(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), kind,
                        static_cast<cudaStream_t>(Stream::current())));
  wait();
}

void wait() { check(cudaStreamSynchronize(static_cast<cudaStream_t>(Stream::current()))); }

bool has_watchdog() {
  static const bool has_one = attribute(cudaDevAttrKernelExecTimeout) != 0;
  return has_one;
}

std::string driver_version() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) return {};
  return "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

void emulate_faults(bool /*allocates*/) {}
#else
namespace {

// Those of a desktop card.
Memory memory() { return {Index{4} << 30, 1 << 16}; }

void examine_context() {}

// A new setting stands for a new card. The caller holds the mutex.
void read_setting() {
  const char* given = std::getenv("GANNET_EMULATED_FAULT");  // NOLINT(concurrency-mt-unsafe)
  const std::string setting = given == nullptr ? "" : given;
  if (setting == health().setting) return;
  health().setting = setting;
  health().requests = 0;
  health().fatal_fault.clear();
}

}  // namespace

Stream::Stream() : handle_(this) {}

Stream::~Stream() { handle_ = nullptr; }

void transfer(Transfer /*direction*/, void* to, const void* from, Index bytes) {
  emulate_faults(false);
  std::memcpy(to, from, bytes);
}

void wait() {}

bool has_watchdog() { return true; }  // so that every test runs its launches in slices

std::string driver_version() { return {}; }

void emulate_faults(bool allocates) {
  std::string kind;
  {
    const std::lock_guard<std::mutex> lock(health().mutex);
    read_setting();
    if (health().setting.empty()) return;
    Index sound_requests = 0;
    std::istringstream(health().setting) >> kind >> sound_requests;
    if (++health().requests <= sound_requests) return;
    if (kind == "lost") health().fatal_fault = "an emulated illegal address";
  }
  if (allocates && kind != "busy") fail_for_memory();
  if (kind != "full") fail("an emulated card is " + kind);
}
#endif

Stream::Use::Use(const Stream& stream) : outer_(std::exchange(current_stream(), stream.handle_)) {}

Stream::Use::~Use() { current_stream() = outer_; }

void* Stream::current() { return current_stream(); }

Index affordable_bytes(Index wanted, Index stack_bytes) {
  const Memory card = memory();
  // The rest is for a display, and for the rounding of allocations.
  return std::max<Index>(std::min(wanted, card.free_bytes / 4 * 3 - stack_bytes * card.threads), 1);
}

std::string fatal_fault() {
  const std::lock_guard<std::mutex> lock(health().mutex);
  read_setting();
  return health().fatal_fault;
}

namespace {

[[noreturn]] void fail_unless_fatal(const std::string& message) {
  examine_context();
  const std::string fault = fatal_fault();
  if (fault.empty()) throw DeviceFailure(message);
  throw DeviceFailure("The GPU failed (" + fault + "), and cannot be used until R restarts.");
}

}  // namespace

void fail(const std::string& what) { fail_unless_fatal("The GPU failed (" + what + ")."); }

void fail_for_memory() { fail_unless_fatal("The GPU has too little free memory."); }

}  // namespace gannet::device
