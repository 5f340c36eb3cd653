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

TEST_CASE("device: lists are summed for each member of a batch") {
  if (skipped_without_device()) return;
  const DeviceBuffer<double> values(std::vector<double>{1, 2, 4, 10, 20, 40});
  const DeviceBuffer<Index> starts(std::vector<Index>{0, 2, 2, 3});
  const DeviceBuffer<Index> entries(std::vector<Index>{0, 2, 1});
  DeviceBuffer<double> sums(6);
  device::launch(6, device::SumLists<double>{values.read_view(), sums.view(), starts.read_view(),
                                             entries.read_view(), 3});
  CHECK(sums.download(6) == std::vector<double>{5, 0, 2, 50, 0, 20});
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
