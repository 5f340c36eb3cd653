#pragma once
// Sums in a fixed order. Thrust's own reductions choose theirs by the hardware.

#include <algorithm>
#include <numeric>
#include <vector>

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

// For each member of a batch, adds the rows that each list names, with an item for each column.
// List i is entries[starts[i]], ..., entries[starts[i + 1] - 1].
struct SumLists {
  DeviceView<const double> in;
  DeviceView<double> out;
  DeviceView<const Index> starts, entries;
  Index width;
  GANNET_DEVICE void operator()(Index item) const {
    const Index lists = starts.size() - 1, row = item / width;
    const Index first = row / lists * entries.size() * width + item % width;
    const Index list = row % lists;
    double sum = 0;
    for (Index j = starts[list]; j < starts[list + 1]; ++j) sum += in[first + entries[j] * width];
    out[item] = sum;
  }
};

// Adds up rows of `width` numbers by group, for each member of a batch. A group's rows are first
// added in short runs, so that one large group still makes many items.
class GroupSums {
 public:
  GroupSums(const std::vector<Index>& group_of_row, Index groups, Index width)
      : rows_(size_of(group_of_row)), groups_(groups), width_(width) {
    constexpr Index kLongestRun = 64;
    std::vector<Index> rows(rows_), run_starts, group_starts(groups + 1);
    std::iota(rows.begin(), rows.end(), 0);
    std::stable_sort(rows.begin(), rows.end(),
                     [&](Index a, Index b) { return group_of_row[a] < group_of_row[b]; });
    for (Index i = 0; i < rows_; ++i) {
      const Index group = group_of_row[rows[i]];
      if (group_starts[group + 1] > 0 && i - run_starts.back() < kLongestRun) continue;
      run_starts.push_back(i);
      ++group_starts[group + 1];
    }
    runs_ = size_of(run_starts);
    run_starts.push_back(rows_);
    std::partial_sum(group_starts.begin(), group_starts.end(), group_starts.begin());
    run_starts_.upload(run_starts);
    run_entries_.upload(rows);
    group_starts_.upload(group_starts);
    rows.resize(runs_);
    std::iota(rows.begin(), rows.end(), 0);
    group_entries_.upload(rows);
  }

  // With its share of the output.
  Index bytes_of_member() const {
    return (rows_ + runs_ + groups_) * width_ * Index{sizeof(double)};
  }

  // Where this many members write their rows.
  DeviceView<double> input(Index members) {
    return input_.reserve(members * rows_ * width_).view();
  }

  // Gives `out` a row for each member and group.
  void finish(Index members, DeviceView<double> out) {
    run_sums_.reserve(members * runs_ * width_);
    launch(members * runs_ * width_,
           SumLists{input_.read_view(), run_sums_.view(), run_starts_.read_view(),
                    run_entries_.read_view(), width_});
    launch(members * groups_ * width_,
           SumLists{run_sums_.read_view(), out, group_starts_.read_view(),
                    group_entries_.read_view(), width_});
  }

 private:
  Index rows_, runs_ = 0, groups_, width_;
  DeviceBuffer<Index> run_starts_, run_entries_, group_starts_, group_entries_;
  DeviceBuffer<double> input_, run_sums_;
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
