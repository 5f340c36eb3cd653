#pragma once

#include "scr/cpu/kernels.hpp"
#include "scr/moves.hpp"

namespace gannet::scr {

// One thread's kMoveLanes fields, which stay in its cache through a whole series.
class CpuLanes final : public Lanes {
 public:
  CpuLanes(const Layout& layout, const CpuKernels& kernels);

  void use(const HostArgs& args, const Move& move) {
    args_ = &args;
    move_ = &move;
  }

  void gather(Index slot, Store store, HostView<const Index> fields) override;
  void scatter(Index slot, Store store, HostView<const Index> fields) override;
  void multiply(MoveEntries entries, const LaneProduct& product) override;
  double dot(Index first_slot, Index second_slot) override;

 private:
  HostView<double> stored(Store store) const;

  const MovePattern<Owned>& pattern_;
  const CpuKernels& kernels_;
  Index slot_size_;
  Owned<double> slots_;
  const HostArgs* args_ = nullptr;
  const Move* move_ = nullptr;
};

}  // namespace gannet::scr
