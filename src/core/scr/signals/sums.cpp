#include "scr/signals/sums.hpp"

#include <algorithm>
#include <cmath>

#include "compute/threads.hpp"
#include "scr/signals/kernels.hpp"

namespace gannet::scr::signals {
namespace {

class CpuSums final : public SignalSums, public CellReader {
 public:
  CpuSums(const Layout& layout, const SignalLayout& signals, const Backend& backend)
      : arrays_(layout.arrays),
        kernels_(kernels_for(backend.instruction_set)),
        // A small survey takes less time than waking another thread does.
        threads_(signals.table_size + size_of(arrays_.detections) * 256 < 200'000
                     ? 1
                     : usable_threads(backend.threads)),
        frame_(convert_frame<AlignedVector>(
            layout.frame,
            [](auto extent) {
              return AlignedVector<typename decltype(extent)::Element>(extent.size);
            })),
        sets_(layout.frame.sets.size),
        extremes_(3, Vector(signals.table_size / kTileCells)),
        scratch_(threads_, Vector(layout.frame.tile_log_masses.size)) {
    tables_ = convert_signals<AlignedVector>(
        tables_, [&](const auto& /*table*/) { return AlignedVector<double>(signals.table_size); });
    extremes_.emplace_back(layout.frame.fields.size / kTileCells);
    const auto view = [](auto& values) { return view_of(values); };
    args_ = {{convert_layout<HostArgs::ReadView>(arrays_, view),
              {},
              convert_frame<HostView>(frame_, view)},
             view_of(std::as_const(sets_)),
             view_of(signals.places),
             view_of(signals.sources),
             convert_signals<HostView>(tables_, view),
             signals.is_spherical};
    bounds_ = {view(extremes_[0]), view(extremes_[1]), view(extremes_[2]), view(extremes_[3])};
    for (const Region& region : arrays_.regions) {
      for (Index tile = region.tiles.begin; tile < region.tiles.end; ++tile) tiles_.push_back(tile);
    }
  }

  Integrals integrate(const std::vector<SignalSet>& sets, const Vector& surface) override {
    std::copy(sets.begin(), sets.end(), sets_.begin());
    std::copy(surface.begin(), surface.end(), frame_.surface.begin());
    parallel_for(size_of(tiles_), threads_, kBlockTiles,
                 [&](Index i) { kernels_.tabulate(args_, bounds_, tiles_[i]); });
    parallel_for(size_of(arrays_.histories), threads_, 8, [&](Index h) {
      kernels_.integrate(args_, bounds_, h, view_of(scratch_[threads_ > 1 ? thread_number() : 0]));
    });
    Integrals out{
        {frame_.log_sums.begin(), frame_.log_sums.end()}, Vector(arrays_.totals.size()), {}};
    for (const Region& region : arrays_.regions) {
      double mass = 0;
      for (Index tile = region.tiles.begin; tile < region.tiles.end; ++tile) {
        mass += std::exp(frame_.tile_log_masses[tile]);
        for (Index total = region.totals.begin; total < region.totals.end; ++total) {
          out.seen[total] += kernels_.seen(args_, total, tile, {});
        }
      }
      out.masses.push_back(mass);
    }
    return out;
  }

  SignalDerivatives differentiate(const Adjoints& adjoints) override {
    std::copy(adjoints.log_sums.begin(), adjoints.log_sums.end(), frame_.history_adjoints.begin());
    std::copy(adjoints.seen.begin(), adjoints.seen.end(), frame_.total_adjoints.begin());
    SignalDerivatives out{std::vector<SignalGradient>(sets_.size()), Vector(frame_.surface.size())};
    std::vector<SignalDerivatives> parts(arrays_.block_region.size(), out);
    parallel_for(size_of(parts), threads_, 1, [&](Index block) {
      const Range tiles = tiles_of(arrays_.regions[arrays_.block_region[block]], block);
      for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
        kernels_.differentiate(args_, tile, view_of(parts[block].sets),
                               view_of(parts[block].surface));
      }
    });
    for (const SignalDerivatives& part : parts) {
      for (Index set = 0; set < size_of(sets_); ++set) out.sets[set] += part.sets[set];
      out.surface = add_scaled(std::move(out.surface), 1, part.surface);
    }
    return out;
  }

  HostView<double> log_weights() const override { return args_.frame.log_weights; }

  Tiles centre_posterior(Index history) const override {
    const CaptureHistory& record = arrays_.histories[history];
    const Range tiles = arrays_.regions[record.region].tiles;
    Tiles found;
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      const unsigned mask = frame_.masks[record.first_mask + tile / kBlockTiles];
      if ((mask >> (tile % kBlockTiles) & 1U) == 0) continue;
      kernels_.centre_posterior(args_, history, tile,
                                view_of(found.emplace_back(tile, kTileCells).second));
    }
    return found;
  }

  void seen_by_cell(Index total, Index tile, HostView<double> seen) const override {
    kernels_.seen(args_, total, tile, seen);
  }

 private:
  const LayoutArrays<Owned>& arrays_;
  Kernels kernels_;
  int threads_;
  FrameArrays<AlignedVector> frame_;
  SignalTables<AlignedVector> tables_;
  std::vector<SignalSet> sets_;
  std::vector<Vector> extremes_, scratch_;
  std::vector<Index> tiles_;
  HostSignals args_{};
  TileBounds bounds_;
};

}  // namespace

std::unique_ptr<SignalSums> make_cpu_sums(const Layout& layout, const SignalLayout& signals,
                                          const Backend& backend) {
  return std::make_unique<CpuSums>(layout, signals, backend);
}

}  // namespace gannet::scr::signals
