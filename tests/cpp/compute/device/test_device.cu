#include <cstdlib>

#include "compute/device/reduce.cuh"
#include "support/backends.hpp"

namespace gannet::test {

using device::DeviceBuffer;
using device::DeviceView;

struct AddOwnNumber {
  DeviceView<Index> values;
  GANNET_DEVICE void operator()(Index i) const { values[i] += i; }
};

struct CopyValues {
  DeviceView<const double> in;
  DeviceView<double> out;
  GANNET_DEVICE void operator()(Index i) const { out[i] = in[i]; }
};

struct Telescope {
  GANNET_DEVICE double operator()(Index i) const {
    return 1 / static_cast<double>((i + 1) * (i + 2));
  }
};

TEST_CASE("device: a launch visits each item once, in any order") {
  if (skipped_without_device()) return;
  in_each_item_order([] {
    for (const Index count : {0, 1, 2, 64, 1000, 100'003}) {
      DeviceBuffer<Index> buffer(std::vector<Index>(count + 1, 5));
      device::launch(count, AddOwnNumber{buffer.view()});
      std::vector<Index> expected(count + 1, 5);
      std::iota(expected.begin(), expected.end() - 1, 5);
      CHECK(buffer.download(count + 1) == expected);
    }
  });
}

TEST_CASE("device: an upload overwrites only the start of a buffer") {
  if (skipped_without_device()) return;
  DeviceBuffer<double> buffer(std::vector<double>{1, 2, 3, 4});
  buffer.upload(std::vector<double>{7, 8});
  CHECK(buffer.download(3) == std::vector<double>{7, 8, 3});
}

TEST_CASE("device: sums are taken in a fixed order") {
  if (skipped_without_device()) return;
  // A 1 is lost to rounding whenever it is added to 1e20.
  const DeviceBuffer<double> values(std::vector<double>{1e20, 1, -1e20, 1e20, -1e20, 1});
  in_each_item_order([&] {
    device::LaneSums<double> sums(2, 3);
    device::launch(6, CopyValues{values.read_view(), sums.lanes()});
    CHECK(sums.finish(2).download(2) == std::vector<double>{0, 1});
  });
}

TEST_CASE("device: a warp sums a run of any length") {
  if (skipped_without_device()) return;
  constexpr Index kRuns = 700;  // in more than one slice
  for (const Index width : {1, 31, 32, 33, 256}) {
    std::vector<double> values(kRuns * width), expected(kRuns);
    std::iota(values.begin(), values.end(), 1);
    for (Index i = 0; i < size_of(values); ++i) expected[i / width] += values[i];
    DeviceBuffer<double> out(kRuns);
    device::sum_runs(DeviceBuffer<double>(values), kRuns, width, out);
    CHECK(out.download(kRuns) == expected);
  }
}

TEST_CASE("device: a long sum is the same each time, and allocates only at first") {
  if (skipped_without_device()) return;
  constexpr Index kCount = 300'001;
  device::Scratch scratch;
  const double first = device::sum_of(kCount, Telescope{}, scratch);
  CHECK(std::abs(first - (1 - 1.0 / (kCount + 1))) < 1e-12);
  const device::Profiler profiler;
  for (int i = 0; i < 5; ++i) CHECK(device::sum_of(kCount, Telescope{}, scratch) == first);
  CHECK(profiler.profile().allocations.count == 0);
}

TEST_CASE("device: rows are summed by group, for each member of a batch") {
  if (skipped_without_device()) return;
  // Group 0 needs several runs, and group 1 is empty.
  constexpr Index kRows = 200, kWidth = 3, kMembers = 2, kGroups = 3;
  std::vector<Index> groups(kRows);
  for (Index row = 0; row < kRows; row += 7) groups[row] = 2;
  std::vector<double> values(kMembers * kRows * kWidth), expected(kMembers * kGroups * kWidth);
  std::iota(values.begin(), values.end(), 1);
  for (Index i = 0; i < size_of(values); ++i) {
    const Index row = i / kWidth;
    expected[(row / kRows * kGroups + groups[row % kRows]) * kWidth + i % kWidth] += values[i];
  }
  const DeviceBuffer<double> in(values);
  device::GroupSums sums(groups, kGroups, kWidth);
  DeviceBuffer<double> out(size_of(expected));
  device::launch(size_of(values), CopyValues{in.read_view(), sums.input(kMembers)});
  sums.finish(kMembers, out.view());
  CHECK(out.download(size_of(expected)) == expected);
}

TEST_CASE("device: a profile counts each request, and a buffer grows only when it must") {
  if (skipped_without_device()) return;
  const device::Profiler profiler;
  DeviceBuffer<Index> buffer;
  for (const Index size : {4, 2, 0, 6}) buffer.upload(std::vector<Index>(size, size));
  device::launch(0, AddOwnNumber{buffer.view()});
  device::launch(6, AddOwnNumber{buffer.view()});
  CHECK(buffer.download(3) == std::vector<Index>{6, 7, 8});
  const device::Profile& profile = profiler.profile();
  CHECK(profile.allocations.count == 2);
  CHECK(profile.uploads.count == 3);
  CHECK(profile.uploads.bytes == 12 * 8);
  CHECK(profile.launches.count == 1);
  CHECK(profile.downloads.bytes == 3 * 8);
}

TEST_CASE("device: running out of memory is a failure that leaves the device usable") {
  if (skipped_without_device()) return;
  CHECK_THROWS_WITH_AS(DeviceBuffer<double>(Index{1} << 56),
                       doctest::Contains("too little free memory"), DeviceFailure);
  DeviceBuffer<Index> buffer(std::vector<Index>{5, 5});
  device::launch(2, AddOwnNumber{buffer.view()});
  CHECK(buffer.download(2) == std::vector<Index>{5, 6});
}

TEST_CASE("device: slices grow while they are quick, and shrink when they are slow") {
  constexpr Index kSlice = 8 * device::kLeastSlice;
  CHECK(device::next_slice(kSlice, 0.001) == 4 * kSlice);
  CHECK(device::next_slice(kSlice, 0.03) == kSlice);
  CHECK(device::next_slice(kSlice, 0.2) == kSlice / 2);
  CHECK(device::next_slice(device::kLeastSlice, 1) == device::kLeastSlice);
  CHECK(device::next_slice(device::kMostSlice, 0) == device::kMostSlice);
}

TEST_CASE("device: a budget leaves room for the threads' stacks") {
  if (skipped_without_device()) return;
  constexpr Index kAll = Index{1} << 50;
  CHECK(device::affordable_bytes(1000) == 1000);
  CHECK(device::affordable_bytes(kAll) < kAll);
  // The smallest card holds over 2,000 threads.
  CHECK(device::affordable_bytes(kAll, 1 << 16) < device::affordable_bytes(kAll) - (2000 << 16));
  CHECK(device::affordable_bytes(kAll, Index{1} << 30) == 1);
}

TEST_CASE("device: each stream keeps the order of its own requests") {
  if (skipped_without_device()) return;
  constexpr Index kCount = 5000;
  const device::Stream first, second;
  DeviceBuffer<Index> a(std::vector<Index>(kCount, 0)), b(std::vector<Index>(kCount, 1));
  for (int round = 0; round < 3; ++round) {
    device::guarded(first, [&] { device::launch(kCount, AddOwnNumber{a.view()}); });
    device::guarded(second, [&] { device::launch(kCount, AddOwnNumber{b.view()}); });
  }
  CHECK(device::guarded(first, [&] { return a.download(kCount); }).back() == 3 * (kCount - 1));
  CHECK(device::guarded(second, [&] { return b.download(kCount); }).back() == 3 * kCount - 2);
  CHECK(device::guarded(first, device::Stream::current) !=
        device::guarded(second, device::Stream::current));
  CHECK(device::Stream::current() == nullptr);
}

#ifndef __CUDACC__
TEST_CASE("device: a dead context is not taken for a lack of memory, and stays unusable") {
  REQUIRE(device_status().usable);
  // NOLINTBEGIN(concurrency-mt-unsafe)
  setenv("GANNET_EMULATED_FAULT", "full 1", 1);
  const DeviceBuffer<double> sound(1);
  CHECK_THROWS_WITH(DeviceBuffer<double>(1), doctest::Contains("too little free memory"));
  CHECK(device_status().usable);
  setenv("GANNET_EMULATED_FAULT", "lost 0", 1);
  CHECK_THROWS_WITH(DeviceBuffer<double>(1), doctest::Contains("until R restarts"));
  CHECK_FALSE(device_status().usable);
  CHECK_THROWS_AS(device::guarded([] {}), DeviceFailure);
  unsetenv("GANNET_EMULATED_FAULT");
  // NOLINTEND(concurrency-mt-unsafe)
  CHECK(device_status().usable);
}
#endif

}  // namespace gannet::test
