// The sums of single/sums.hpp on a GPU. An item is one cell of a source or row, or one lane of a
// sum over strips, so a warp reads one strip. Nothing is skipped.

#include <cmath>
#include <memory>
#include <vector>

#include "compute/device/reduce.cuh"
#include "scr/device/kernels.cuh"
#include "scr/single/sums.hpp"

#include "scr/single/formulas.hpp"

namespace gannet::scr::single {
namespace device {

static_assert(kStripCells == kLanes);

using DeviceRows = RowArgs<DeviceView>;

// The source or row, and the cell, at a place in its table.
struct Place {
  Index number, cell;
};

GANNET_FORMULA Place at_place(Index place, Index count) {
  const Index run = place / kStripCells;
  return {run % count, run / count * kStripCells + place % kStripCells};
}

struct WeighCells {
  DeviceRows args;
  GANNET_DEVICE void operator()(Index cell) const {
    args.frame.log_weights[cell] = log_cell_weight<double>(args, cell);
  }
};

template <typename Shape>
struct TabulateSources {
  DeviceRows args;
  GANNET_DEVICE void operator()(Index item) const {
    const Place place = at_place(item, args.layout.sources.size());
    tabulate_source<Shape, double>(args, place.number, place.cell);
  }
};

struct FillLogs {
  DeviceRows args;
  GANNET_DEVICE void operator()(Index item) const {
    const Place place = at_place(item, args.layout.rows.size());
    args.frame.shares[item] = log_row<double>(args, args.layout.rows[place.number], place.cell);
  }
};

struct SumLogs {
  DeviceRows args;
  DeviceView<LogSum> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    LogSum sum;
    for (Index cell = item % kLanes; cell < args.cells; cell += kLanes) {
      const auto value = share_of<double>(args, item / kLanes, cell);
      if (value > kLogOfZero) sum += LogSum{value, 1};
    }
    lanes[item] = sum;
  }
};

struct Normalise {
  DeviceRows args;
  DeviceView<const LogSum> sums;
  GANNET_DEVICE void operator()(Index item) const {
    const LogSum& sum = sums[at_place(item, args.layout.rows.size()).number];
    args.frame.shares[item] = exp(args.frame.shares[item] - sum.shift) / sum.scaled;
  }
};

struct MeanHazards {
  DeviceRows args;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    const Entry& entry = args.layout.entries[item / kLanes];
    double sum = 0;
    for (Index cell = item % kLanes; cell < args.cells; cell += kLanes) {
      sum += share_of<double>(args, entry.row, cell) *
             hazard_of_source<double>(args, entry.source, cell);
    }
    lanes[item] = sum;
  }
};

template <typename Shape>
struct DifferentiateSources {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceRows args;
  DeviceView<SetGradient> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    SetGradient sum;
    for (Index cell = item % kLanes; cell < args.cells; cell += kLanes) {
      add_tabled_gradient<Shape, double>(args, item / kLanes, cell, sum);
    }
    lanes[item] = sum;
  }
};

struct DifferentiateSurface {
  DeviceRows args;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    double sum = 0;
    for (Index cell = item % kMeshLanes; cell < args.cells; cell += kMeshLanes) {
      sum += weight_adjoint<double>(args, cell) *
             surface_column<double>(args, item / kMeshLanes, cell);
    }
    lanes[item] = sum;
  }
};

template <typename Shape>
class DeviceRowSums final : public RowSums {
 public:
  explicit DeviceRowSums(const RowLayout& layout)
      : layout_(layout),
        sizes_(layout.frame),
        arrays_(convert_rows<DeviceBuffer>(layout.arrays, Upload{})),
        sums_(sizes_.adjoints.size, kLanes),
        means_(sizes_.weights.size, kLanes),
        columns_(sizes_.surface.size, kMeshLanes),
        sources_(size_of(layout.arrays.sources), kLanes) {
    sizes_.peaks.size = 0;
    tables_ = convert_tables<DeviceBuffer>(sizes_, [](auto extent) {
      return DeviceBuffer<typename decltype(extent)::Element>(extent.size);
    });
  }

  void set_distances(DistanceArrays<Owned> distances) override {
    guarded([&] { distances_ = convert_distances<DeviceBuffer>(distances, Upload{}); });
  }

  void tabulate(const Parameters& parameters) override {
    guarded([&] {
      tables_.sets.upload(parameters.sets);
      tables_.surface.upload(parameters.surface);
      launch(layout_.cells, WeighCells{args()});
      launch(sizes_.hazards.size, TabulateSources<Shape>{args()});
      hazards_.clear();
    });
  }

  Vector log_sums(const Vector& weights) override {
    return guarded([&] {
      const Index rows = sizes_.adjoints.size;
      tables_.weights.upload(weights);
      launch(sizes_.shares.size, FillLogs{args()});
      launch(rows * kLanes, SumLogs{args(), sums_.lanes()});
      const DeviceBuffer<LogSum>& sums = sums_.finish(rows);
      launch(sizes_.shares.size, Normalise{args(), sums.read_view()});
      sum_runs(tables_.shares, sizes_.masses.size, kStripCells, tables_.masses);
      Vector logs;
      for (const LogSum& sum : sums.download(rows))
        logs.push_back(sum.shift + std::log(sum.scaled));
      return logs;
    });
  }

  Vector mean_hazards() override {
    return guarded([&] {
      const Index entries = sizes_.weights.size;
      launch(entries * kLanes, MeanHazards{args(), means_.lanes()});
      return means_.finish(entries).download(entries);
    });
  }

  Gradient differentiate(const Vector& adjoints) override {
    return guarded([&] {
      const Index sources = size_of(layout_.arrays.sources);
      const Index columns = sizes_.surface.size;
      tables_.adjoints.upload(adjoints);
      launch(sources * kLanes, DifferentiateSources<Shape>{args(), sources_.lanes()});
      launch(columns * kMeshLanes, DifferentiateSurface{args(), columns_.lanes()});
      Gradient out{std::vector<SetGradient>(sizes_.sets.size),
                   columns_.finish(columns).download(columns),
                   {},
                   {},
                   {}};
      const std::vector<SetGradient> by_source = sources_.finish(sources).download(sources);
      for (Index i = 0; i < sources; ++i) out.sets[layout_.arrays.sources[i].set] += by_source[i];
      return out;
    });
  }

  RowTables tables() override {
    guarded([&] {
      if (hazards_.empty()) hazards_ = tables_.hazards.download(sizes_.hazards.size);
      shares_ = tables_.shares.download(sizes_.shares.size);
      masses_ = tables_.masses.download(sizes_.masses.size);
    });
    const auto read = [](const Vector& values) { return view_of(values); };
    return {read(hazards_), {}, read(shares_), read(masses_)};
  }

 private:
  struct Upload {
    template <typename T>
    DeviceBuffer<T> operator()(const Owned<T>& values) const {
      return DeviceBuffer<T>(values);
    }
  };

  DeviceRows args() {
    const auto read = [](const auto& buffer) { return buffer.read_view(); };
    return {convert_rows<DeviceRows::ReadView>(arrays_, read),
            convert_distances<DeviceRows::ReadView>(distances_, read),
            convert_tables<DeviceView>(tables_, [](auto& buffer) { return buffer.view(); }),
            layout_.cells, 0};
  }

  const RowLayout& layout_;
  TableArrays<Extent> sizes_;
  RowArrays<DeviceBuffer> arrays_;
  DistanceArrays<DeviceBuffer> distances_;
  TableArrays<DeviceBuffer> tables_;
  LaneSums<LogSum> sums_;
  LaneSums<double> means_, columns_;
  LaneSums<SetGradient> sources_;
  Vector hazards_, shares_, masses_;  // the host's copies
};

template <typename Shape>
struct MakeRowSums {
  static std::unique_ptr<RowSums> make(const RowLayout& layout) {
    return std::make_unique<DeviceRowSums<Shape>>(layout);
  }
};

}  // namespace device

std::unique_ptr<RowSums> make_device_row_sums(const RowLayout& layout, ShapeKind shape) {
  return gannet::device::guarded(
      [&] { return scr::device::make_for_shape<device::MakeRowSums>(shape, layout); });
}

}  // namespace gannet::scr::single
