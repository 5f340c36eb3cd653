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

TEST_CASE("device: running out of memory is an error that says what to do") {
  if (skipped_without_device()) return;
  CHECK_THROWS_WITH(device::guarded([] { return DeviceBuffer<double>(Index{1} << 56); }),
                    doctest::Contains("Use the CPU backend"));
  DeviceBuffer<Index> buffer(std::vector<Index>{5, 5});
  device::launch(2, AddOwnNumber{buffer.view()});
  CHECK(buffer.download(2) == std::vector<Index>{5, 6});
}

}  // namespace gannet::test
