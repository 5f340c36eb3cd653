// The sums of effects/draw_sums.hpp on a GPU. Neighbouring items are neighbouring draws.

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <vector>

#include "compute/device/reduce.cuh"
#include "scr/device/kernels.cuh"
#include "scr/effects/draw_sums.hpp"

#include "scr/effects/formulas.hpp"

namespace gannet::scr::effects {
namespace device {

struct DeviceSample {
  DrawTables<DeviceView> tables;
  DeviceView<const double> multipliers, hazards;
  Index draws;
};

struct FillTotals {
  DeviceSample sample;
  GANNET_DEVICE void operator()(Index number) const {
    const Index cells = sample.tables.cells;
    const Item item = split(number, cells, sample.draws);
    const DrawSum sum = sample.tables.sums[item.member];
    double total = 0;
    for (Index i = 0; i < sum.size; ++i) {
      total += sample.multipliers[(sum.first_site + i) * sample.draws + item.lane] *
               sample.hazards[(sum.first_row + i) * cells + item.subject];
    }
    sample.tables.totals[number] = total;
  }
};

struct SumDraws {
  DeviceSample sample;
  DeviceView<LogSum> lanes;
  GANNET_DEVICE void operator()(Index item) const {
    LogSum sum;
    for (Index draw = item % kLanes; draw < sample.draws; draw += kLanes) {
      sum += LogSum{log_draw<double>(sample.tables, item / kLanes, draw), 1};
    }
    lanes[item] = sum;
  }
};

struct ReverseDraws {
  DeviceSample sample;
  DeviceView<const double> log_means, adjoints;
  GANNET_DEVICE void operator()(Index item) const {
    const Index cell = item / sample.draws;
    reverse_draw<double>(sample.tables, cell, item % sample.draws, log_means[cell], adjoints[cell]);
  }
};

// An item is a site and a draw. One more site stands for the draw's log weight.
struct SumOverCells {
  DeviceSample sample;
  Index sites;
  DeviceView<double> out;
  GANNET_DEVICE void operator()(Index item) const {
    const DrawTables<DeviceView>& tables = sample.tables;
    const Index site = item / sample.draws, draw = item % sample.draws;
    double total = 0;
    for (Index cell = 0; site == sites && cell < tables.cells; ++cell) {
      total -= tables.totals[tables.place(0, cell, draw)];
    }
    for (Index i = 0; i < tables.sums.size(); ++i) {
      const DrawSum sum = tables.sums[i];
      if (site < sum.first_site || site >= sum.first_site + sum.size) continue;
      const Index first = (sum.first_row + site - sum.first_site) * tables.cells;
      for (Index cell = 0; cell < tables.cells; ++cell) {
        total += tables.totals[tables.place(i, cell, draw)] * sample.hazards[first + cell];
      }
    }
    out[item] = total;
  }
};

// An item is a lane of the sum for one row and cell.
struct SumOverDraws {
  DeviceSample sample;
  DeviceView<double> lanes;
  GANNET_DEVICE void operator()(Index number) const {
    const DrawTables<DeviceView>& tables = sample.tables;
    const Item item = split(number, tables.cells, kLanes);
    Index i = 0;
    while (item.member >= tables.sums[i].first_row + tables.sums[i].size) ++i;
    const Index site = tables.sums[i].first_site + item.member - tables.sums[i].first_row;
    double total = 0;
    for (Index draw = item.lane; draw < sample.draws; draw += kLanes) {
      total += tables.totals[tables.place(i, item.subject, draw)] *
               sample.multipliers[site * sample.draws + draw];
    }
    lanes[number] = total;
  }
};

class DeviceDrawSums final : public DrawSums {
 public:
  Vector log_means(const Sample& sample) override {
    return guarded([&] {
      const DeviceSample own = filled(sample);
      const Index cells = own.tables.cells;
      launch(cells * kLanes, SumDraws{own, log_lanes_.reserve(cells * kLanes).view()});
      sum_runs(log_lanes_, cells, kLanes, log_sums_.reserve(cells));
      Vector out;
      for (const LogSum& sum : log_sums_.download(cells)) {
        out.push_back(sum.shift + std::log(sum.scaled));
      }
      return out;
    });
  }

  SampleAdjoints reverse(const Sample& sample, const Vector& log_means,
                         const Vector& adjoints) override {
    return guarded([&] {
      const DeviceSample own = filled(sample);
      const Index cells = own.tables.cells, sites = sample.multipliers.columns();
      const Index entries = cells * sample.hazards.columns(), by_site = sites * own.draws;
      launch(cells * own.draws,
             ReverseDraws{own, log_means_.upload(log_means), adjoints_.upload(adjoints)});
      launch(by_site + own.draws,
             SumOverCells{own, sites, by_draws_.reserve(by_site + own.draws).view()});
      launch(entries * kLanes, SumOverDraws{own, lanes_.reserve(entries * kLanes).view()});
      sum_runs(lanes_, entries, kLanes, by_hazards_.reserve(entries));
      SampleAdjoints out{Matrix(own.draws, sites), Matrix(own.draws, 1),
                         Matrix(cells, sample.hazards.columns())};
      const Vector by_draws = by_draws_.download(by_site + own.draws);
      std::copy_n(by_draws.begin(), by_site, out.multipliers.data());
      std::copy_n(by_draws.begin() + by_site, own.draws, out.log_weights.data());
      std::copy_n(by_hazards_.download(entries).begin(), entries, out.hazards.data());
      return out;
    });
  }

 private:
  static Vector numbers_of(const Matrix& x) {
    return {x.data(), x.data() + x.rows() * x.columns()};
  }

  // The formulas read the sizes of these views, so their buffers must fit exactly.
  template <typename T>
  static DeviceView<const T> upload_exactly(std::map<Index, DeviceBuffer<T>>& buffers,
                                            const std::vector<T>& values) {
    return buffers[size_of(values)].upload(values);
  }

  DeviceSample filled(const Sample& sample) {
    const Index cells = sample.hazards.rows(), draws = sample.multipliers.rows();
    const Index size = size_of(sample.sums) * cells * draws;
    const DeviceSample own{{upload_exactly(sums_, sample.sums),
                            upload_exactly(log_weights_, numbers_of(sample.log_weights)),
                            totals_.reserve(size).view(), cells},
                           multipliers_.upload(numbers_of(sample.multipliers)),
                           hazards_.upload(numbers_of(sample.hazards)),
                           draws};
    launch(size, FillTotals{own});
    return own;
  }

  std::map<Index, DeviceBuffer<DrawSum>> sums_;
  std::map<Index, DeviceBuffer<double>> log_weights_;
  DeviceBuffer<double> multipliers_, hazards_, totals_, log_means_, adjoints_;
  DeviceBuffer<double> lanes_, by_draws_, by_hazards_;
  DeviceBuffer<LogSum> log_lanes_, log_sums_;
};

}  // namespace device

std::unique_ptr<DrawSums> make_device_draw_sums() {
  return gannet::device::guarded(
      []() -> std::unique_ptr<DrawSums> { return std::make_unique<device::DeviceDrawSums>(); });
}

}  // namespace gannet::scr::effects
