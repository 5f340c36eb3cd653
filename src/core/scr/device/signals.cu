// The sums of signals/sums.hpp on a GPU. An item is one cell, or one lane of a sum over a stratum's
// cells. Nothing is skipped.

#include <cmath>
#include <memory>
#include <vector>

#include "compute/device/reduce.cuh"
#include "scr/device/kernels.cuh"
#include "scr/signals/sums.hpp"

#include "scr/signals/formulas.hpp"

namespace gannet::scr::signals {
namespace device {

using DeviceSignals = SignalArgs<DeviceView>;

// Cells beyond a stratum's last tile have no place in the tables.
GANNET_FORMULA bool is_tabled(const Region& region, Index cell) {
  return cell < region.tiles.end * kTileCells;
}

GANNET_FORMULA Index first_cell(const Region& region, Index item) {
  return region.tiles.begin * kTileCells + item % kMeshLanes;
}

struct TabulateSignals {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceSignals args;
  GANNET_DEVICE void operator()(Index cell) const {
    const Region& region = region_of_cell(args, cell);
    if (is_tabled(region, cell)) tabulate_cell<double>(args, region, cell);
  }
};

struct SumCalls {
  DeviceSignals args;
  DeviceView<LogSum> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    const CaptureHistory& history = args.layout.histories[item / kMeshLanes];
    const Region& region = args.layout.regions[history.region];
    LogSum sum;
    for (Index cell = first_cell(region, item); is_tabled(region, cell); cell += kMeshLanes) {
      const auto value = log_call<double>(args, history, cell);
      if (value > kLogOfZero) sum += LogSum{value, 1};
    }
    lanes[item] = sum;
  }
};

// Each total, and then each stratum's mass.
struct SumHeard {
  DeviceSignals args;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    const Index total = item / kMeshLanes, stratum = total - args.layout.totals.size();
    const Region& region =
        args.layout.regions[stratum < 0 ? args.layout.totals[total].region : stratum];
    double sum = 0;
    for (Index cell = first_cell(region, item); is_tabled(region, cell); cell += kMeshLanes) {
      const double chance = stratum < 0 ? probability_seen<double>(args, args.layout.totals[total],
                                                                   field_place(region, cell))
                                        : 1;
      sum += exp(args.frame.log_weights[cell]) * chance;
    }
    lanes[item] = sum;
  }
};

struct ReverseCalls {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceSignals args;
  GANNET_DEVICE void operator()(Index cell) const {
    const Region& region = region_of_cell(args, cell);
    args.frame.weight_adjoints[cell] = 0;
    if (!is_tabled(region, cell)) return;
    start_signal_adjoints<double>(args, region, cell);
    for (Index h = region.histories.begin; h < region.histories.end; ++h) {
      add_call_adjoints<double>(args, h, cell);
    }
  }
};

struct DifferentiateSignals {
  static constexpr int kRegisterLimit = kManyRegisters;
  DeviceSignals args;
  DeviceView<SignalGradient> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    const Index source = item / kMeshLanes;
    const Region& region = args.layout.regions[args.layout.sources[source].region];
    SignalGradient sum;
    for (Index cell = first_cell(region, item); is_tabled(region, cell); cell += kMeshLanes) {
      add_signal_gradient<double>(args, source, cell, sum);
    }
    lanes[item] = sum;
  }
};

struct DifferentiateDensity {
  DeviceSignals args;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    double sum = 0;
    for (Index cell = item % kMeshLanes; cell < args.layout.cell_x.size(); cell += kMeshLanes) {
      sum += column_derivative<double>(args, item / kMeshLanes, cell);
    }
    lanes[item] = sum;
  }
};

class DeviceSums final : public SignalSums {
 public:
  DeviceSums(const Layout& layout, const SignalLayout& signals)
      : layout_(layout),
        is_spherical_(signals.is_spherical),
        arrays_(convert_layout<DeviceBuffer>(layout.arrays, Upload{})),
        frame_(convert_frame<DeviceBuffer>(layout.frame, Allocate{})),
        places_(signals.places),
        sources_(signals.sources),
        calls_(layout.frame.log_sums.size, kMeshLanes),
        heard_(size_of(layout.arrays.totals) + size_of(layout.arrays.regions), kMeshLanes),
        columns_(layout.frame.surface.size, kMeshLanes),
        by_sources_(size_of(layout.arrays.sources), kMeshLanes) {
    tables_ = convert_signals<DeviceBuffer>(
        tables_, [&](const auto& /*table*/) { return DeviceBuffer<double>(signals.table_size); });
  }

  Integrals integrate(const std::vector<SignalSet>& sets, const Vector& surface) override {
    return guarded([&] {
      const Index histories = layout_.frame.log_sums.size, totals = size_of(layout_.arrays.totals);
      const Index sums = totals + size_of(layout_.arrays.regions);
      sets_.upload(sets);
      frame_.surface.upload(surface);
      launch(size_of(layout_.cell_origins), TabulateSignals{args()});
      launch(histories * kMeshLanes, SumCalls{args(), calls_.lanes()});
      launch(sums * kMeshLanes, SumHeard{args(), heard_.lanes()});
      const Vector heard = heard_.finish(sums).download(sums);
      Integrals out{
          {}, {heard.begin(), heard.begin() + totals}, {heard.begin() + totals, heard.end()}};
      for (const LogSum& sum : calls_.finish(histories).download(histories)) {
        out.log_sums.push_back(sum.shift + std::log(sum.scaled));
      }
      frame_.log_sums.upload(out.log_sums);
      return out;
    });
  }

  SignalDerivatives differentiate(const Adjoints& adjoints) override {
    return guarded([&] {
      const Index sources = size_of(layout_.arrays.sources), columns = layout_.frame.surface.size;
      frame_.history_adjoints.upload(adjoints.log_sums);
      frame_.total_adjoints.upload(adjoints.seen);
      launch(size_of(layout_.cell_origins), ReverseCalls{args()});
      launch(sources * kMeshLanes, DifferentiateSignals{args(), by_sources_.lanes()});
      launch(columns * kMeshLanes, DifferentiateDensity{args(), columns_.lanes()});
      SignalDerivatives out{std::vector<SignalGradient>(layout_.frame.sets.size),
                            columns_.finish(columns).download(columns)};
      const std::vector<SignalGradient> parts = by_sources_.finish(sources).download(sources);
      for (Index i = 0; i < sources; ++i) out.sets[layout_.arrays.sources[i].set] += parts[i];
      return out;
    });
  }

 private:
  struct Upload {
    template <typename T>
    DeviceBuffer<T> operator()(const Owned<T>& values) const {
      return DeviceBuffer<T>(values);
    }
  };

  struct Allocate {
    template <typename T>
    DeviceBuffer<T> operator()(Extent<T> extent) const {
      return DeviceBuffer<T>(extent.size);
    }
  };

  DeviceSignals args() {
    const auto read = [](const auto& buffer) { return buffer.read_view(); };
    const auto write = [](auto& buffer) { return buffer.view(); };
    return {{convert_layout<DeviceArgs::ReadView>(arrays_, read),
             {},
             convert_frame<DeviceView>(frame_, write)},
            sets_.read_view(),
            places_.read_view(),
            sources_.read_view(),
            convert_signals<DeviceView>(tables_, write),
            is_spherical_};
  }

  const Layout& layout_;
  bool is_spherical_;
  LayoutArrays<DeviceBuffer> arrays_;
  FrameArrays<DeviceBuffer> frame_;
  SignalTables<DeviceBuffer> tables_;
  DeviceBuffer<SignalSet> sets_;
  DeviceBuffer<Index> places_, sources_;
  LaneSums<LogSum> calls_;
  LaneSums<double> heard_, columns_;
  LaneSums<SignalGradient> by_sources_;
};

}  // namespace device

std::unique_ptr<SignalSums> make_device_sums(const Layout& layout, const SignalLayout& signals) {
  return gannet::device::guarded([&]() -> std::unique_ptr<SignalSums> {
    return std::make_unique<device::DeviceSums>(layout, signals);
  });
}

}  // namespace gannet::scr::signals
