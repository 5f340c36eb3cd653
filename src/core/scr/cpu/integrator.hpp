#pragma once

#include <utility>
#include <vector>

#include "compute/aligned.hpp"
#include "scr/cell_reader.hpp"
#include "scr/cpu/lanes.hpp"
#include "scr/integrator.hpp"
#include "scr/raster/chains.hpp"

namespace gannet::scr {

// Spreads blocks and histories over threads. Every sum is taken block by block and then in a fixed
// order, so the results do not depend on the number of threads or on the batch.
class CpuIntegrator final : public Integrator, public CellReader {
 public:
  CpuIntegrator(const Layout& layout, ShapeKind shape, const Backend& backend, Monitor& monitor);

  Index capacity() const override { return capacity_; }
  void set_distances(DistanceArrays<Owned> distances) override;
  std::vector<Integrals> integrate(const std::vector<Parameters>& batch) override;
  std::vector<Gradient> differentiate(const std::vector<Adjoints>& batch) override;

  bool used_rings() const { return !on_rings_.empty(); }  // in the last batch

  // These read the first member of the last batch.
  Tiles centre_posterior(Index history) const override;
  Tiles field(Index number) const;  // of the first stratum
  HostView<double> log_weights() const override { return args_[0].frame.log_weights; }
  void seen_by_cell(Index total, Index tile, HostView<double> seen) const override {
    kernels_.seen_by_cell(args_[0], total, tile, seen);
  }

 private:
  // The derivatives by those sets that a block or a band touched.
  using SomeSets = std::vector<std::pair<Index, SetGradient>>;

  struct BlockGradient {
    SomeSets sets;
    Vector columns;
  };

  enum class FieldRoute { kPairs, kGrid, kRings };

  void reserve(Index members);
  void choose_routes(const std::vector<Parameters>& batch);
  void sum_histories(const std::vector<Integrals>& out);
  const GridTask* grid_for(Index member) const;
  HostView<double> seen_in(Index member, Index block);
  void fill_fields(Index member, Index block);
  void fill_given_fields(Index member, Index block);
  std::vector<Vector> given_adjoints(Index member) const;
  template <typename Work>
  void for_chunks(const MoveGroup& group, const Work& work);
  void run_stages();
  std::vector<MoveValues> reverse_stages(const Adjoints& adjoints);
  void take_sets(SomeSets& sets);
  void differentiate_block(Index member, Index block);

  const Layout& layout_;
  Monitor& monitor_;
  CpuKernels kernels_;
  int threads_;
  Index blocks_;
  Grid grid_;
  Rings rings_;
  std::vector<FieldRoute> routes_;  // by member
  std::vector<Index> on_rings_;     // those members
  Windows windows_;
  Products products_;
  Index capacity_;
  raster::Chains chains_;

  DistanceArrays<Owned> distances_;
  FrameArrays<AlignedVector> frames_;
  std::vector<HostArgs> args_;  // by member
  HostView<const Parameters> batch_;
  std::vector<Index> given_places_;

  HostView<const Move> moves_;  // with any, a batch has one member
  std::vector<CpuLanes> lanes_by_thread_;

  std::vector<Index> seen_starts_;  // by block
  Vector seen_;
  std::vector<BlockGradient> block_gradients_;
  std::vector<SomeSets> band_gradients_;
  std::vector<AlignedVector<double>> bounds_by_thread_;
  std::vector<AlignedVector<SetGradient>> sets_by_thread_;
};

}  // namespace gannet::scr
