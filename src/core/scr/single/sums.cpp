#include "scr/single/sums.hpp"

#include <algorithm>
#include <utility>

#include "scr/single/kernels.hpp"

namespace gannet::scr::single {
namespace {

class CpuRowSums final : public RowSums {
 public:
  CpuRowSums(const RowLayout& layout, ShapeKind shape, const Backend& backend)
      : layout_(layout),
        kernels_(kernels_for(backend.instruction_set, shape)),
        tables_(convert_tables<AlignedVector>(
            layout.frame,
            [](auto extent) {
              return AlignedVector<typename decltype(extent)::Element>(extent.size);
            })),
        weight_peaks_(layout.cells / kStripCells),
        hazard_peaks_(layout.frame.peaks.size),
        scratch_(2 * layout.arrays.rows.size()) {}

  void set_distances(DistanceArrays<Owned> distances) override {
    distances_ = std::move(distances);
  }

  void tabulate(const Parameters& parameters) override {
    std::copy(parameters.sets.begin(), parameters.sets.end(), tables_.sets.begin());
    std::copy(parameters.surface.begin(), parameters.surface.end(), tables_.surface.begin());
    kernels_.tabulate(args(), peaks());
  }

  Vector log_sums(const Vector& weights) override {
    std::copy(weights.begin(), weights.end(), tables_.weights.begin());
    Vector sums(layout_.arrays.rows.size());
    kernels_.sum(args(), peaks(), layout_.log_allowance, view_of(scratch_), view_of(sums));
    return sums;
  }

  Vector mean_hazards() override {
    Vector means(layout_.arrays.entries.size());
    kernels_.mean_hazards(args(), view_of(means));
    return means;
  }

  Gradient differentiate(const Vector& adjoints) override {
    std::copy(adjoints.begin(), adjoints.end(), tables_.adjoints.begin());
    Gradient out{
        std::vector<SetGradient>(tables_.sets.size()), Vector(tables_.surface.size()), {}, {}, {}};
    kernels_.differentiate(args(), view_of(out.sets), view_of(out.surface));
    return out;
  }

  RowTables tables() override {
    const auto& all = tables_;
    return {view_of(all.hazards), view_of(all.peaks), view_of(all.shares), view_of(all.masses)};
  }

 private:
  HostRows args() {
    const auto read = [](const auto& values) { return view_of(values); };
    return {convert_rows<HostRows::ReadView>(layout_.arrays, read),
            convert_distances<HostRows::ReadView>(distances_, read),
            convert_tables<HostView>(tables_, [](auto& values) { return view_of(values); }),
            layout_.cells, layout_.negligible};
  }

  LogPeaks peaks() { return {view_of(weight_peaks_), view_of(hazard_peaks_)}; }

  const RowLayout& layout_;
  RowKernels kernels_;
  DistanceArrays<Owned> distances_;
  TableArrays<AlignedVector> tables_;
  Vector weight_peaks_, hazard_peaks_, scratch_;
};

}  // namespace

std::unique_ptr<RowSums> make_row_sums(const RowLayout& layout, ShapeKind shape,
                                       const Backend& backend) {
  if (backend.on_device) return make_device_row_sums(layout, shape);
  return std::make_unique<CpuRowSums>(layout, shape, backend);
}

}  // namespace gannet::scr::single
