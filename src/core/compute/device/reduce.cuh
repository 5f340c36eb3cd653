#pragma once
// Sums in a fixed order. Thrust's own reductions choose theirs by the hardware.

#include "compute/device/launch.cuh"

namespace gannet::device {

// Item i adds in[i * width], ..., in[(i + 1) * width - 1].
template <typename T>
struct SumRuns {
  DeviceView<const T> in;
  DeviceView<T> out;
  Index width;
  GANNET_DEVICE void operator()(Index i) const {
    T sum{};
    for (Index j = 0; j < width; ++j) sum += in[i * width + j];
    out[i] = sum;
  }
};

// For each member of a batch, adds the values that each list names. List i is
// entries[starts[i]], ..., entries[starts[i + 1] - 1], and a member has `stride` values.
template <typename T>
struct SumLists {
  DeviceView<const T> in;
  DeviceView<T> out;
  DeviceView<const Index> starts, entries;
  Index stride;
  GANNET_DEVICE void operator()(Index item) const {
    const Index lists = starts.size() - 1;
    const Index first = item / lists * stride;
    const Index list = item % lists;
    T sum{};
    for (Index j = starts[list]; j < starts[list + 1]; ++j) sum += in[first + entries[j]];
    out[item] = sum;
  }
};

// `count` sums, each shared between `width` items that write their parts to lanes().
template <typename T>
class LaneSums {
 public:
  LaneSums() = default;
  LaneSums(Index count, Index width) : lanes_(count * width), sums_(count), width_(width) {}

  DeviceView<T> lanes() { return lanes_.view(); }

  // Finishes the first `count` sums.
  const DeviceBuffer<T>& finish(Index count) {
    launch(count, SumRuns<T>{lanes_.read_view(), sums_.view(), width_});
    return sums_;
  }

 private:
  DeviceBuffer<T> lanes_, sums_;
  Index width_ = 0;
};

}  // namespace gannet::device
