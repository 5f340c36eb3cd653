#pragma once

#include <utility>
#include <vector>

#include "compute/aligned.hpp"
#include "scr/cpu/lanes.hpp"
#include "scr/integrator.hpp"

namespace gannet::scr {

// Spreads blocks and histories over threads. Every sum is taken block by block and then in a fixed
// order, so the results do not depend on the number of threads or on the batch.
class CpuIntegrator final : public Integrator {
 public:
  CpuIntegrator(const Layout& layout, ShapeKind shape, const Backend& backend, Monitor& monitor);

  Index capacity() const override { return capacity_; }
  void set_distances(DistanceArrays<Owned> distances) override;
  std::vector<Integrals> integrate(const std::vector<Parameters>& batch) override;
  std::vector<Slopes> differentiate(const std::vector<Seeds>& batch) override;

  // For the first member of the last batch, the tiles that count in a history, each with its cells'
  // shares of the sum.
  std::vector<std::pair<Index, Vector>> locate(Index history) const;

  // For that member, each cell's log weight, and in a tile its weight times its chance of being
  // seen under a total.
  HostView<double> log_weights() const { return scenes_[0].frame.log_weights; }
  void see(Index total, Index tile, HostView<double> seen) const {
    kernels_.see(scenes_[0], total, tile, seen);
  }

  // For that member, one of the first stratum's fields, by cell as given.
  Vector field(Index number) const;

 private:
  // The derivatives by those sets that a block or a band touched.
  using SomeSets = std::vector<std::pair<Index, SetGradient>>;

  struct BlockSlopes {
    SomeSets sets;
    Vector columns;
  };

  void reserve(Index members);
  const GridTask* grid_for(Index member) const;
  HostView<double> seen_in(Index member, Index block);
  Integrals collect_integrals(Index member, Vector masses);
  void expose_block(Index member, Index block);
  template <typename Work>
  void for_chunks(const MoveGroup& group, const Work& work);
  void run_stages();
  std::vector<MoveSlopes> reverse_stages();
  void integrate_history(Index member, Index history, const Vector& masses);
  void take_sets(SomeSets& sets);
  void differentiate_band(Index member, Index band);
  void differentiate_block(Index member, Index block);

  const Layout& layout_;
  Monitor& monitor_;
  CpuKernels kernels_;
  int threads_;
  Index blocks_;
  Grid grid_;
  std::vector<bool> on_grid_;  // by member
  Windows windows_;
  Index capacity_;

  DistanceArrays<Owned> distances_;
  FrameArrays<AlignedVector> frames_;
  std::vector<HostScene> scenes_;  // by member

  HostView<const Move> moves_;  // with any, a batch has one member
  std::vector<CpuLanes> lanes_by_thread_;

  std::vector<Index> seen_starts_;  // by block
  Vector seen_;
  std::vector<BlockSlopes> block_slopes_;
  std::vector<SomeSets> band_slopes_;
  std::vector<AlignedVector<double>> bounds_by_thread_;
  std::vector<AlignedVector<SetGradient>> sets_by_thread_;
};

}  // namespace gannet::scr
