#pragma once

#include <numeric>

#include "scr/cpu/kernels.hpp"
#include "scr/moves.hpp"

namespace gannet::scr {

// One thread's kMoveLanes fields, which stay in its cache through a whole series.
class CpuLanes final : public Lanes {
 public:
  CpuLanes(const Layout& layout, const CpuKernels& kernels)
      : pattern_(layout.pattern),
        kernels_(kernels),
        slot_size_(size_of(pattern_.places) * kMoveLanes),
        slots_(kSlots * slot_size_) {}

  void use(const HostArgs& args, const Move& move) {
    args_ = &args;
    move_ = &move;
  }

  void gather(Index slot, Store store, HostView<const Index> fields) override {
    const HostView<double> from = stored(store);
    Index to = slot * slot_size_;
    for (const Index place : pattern_.places) {
      for (Index lane = 0; lane < kMoveLanes; ++lane) {
        slots_[to++] = lane < fields.size() ? from[place + fields[lane] * kTileCells] : 0;
      }
    }
  }

  void scatter(Index slot, Store store, HostView<const Index> fields) override {
    const HostView<double> to = stored(store);
    for (Index cell = 0; cell < size_of(pattern_.places); ++cell) {
      for (Index lane = 0; lane < fields.size(); ++lane) {
        double& value = to[pattern_.places[cell] + fields[lane] * kTileCells];
        value = (store == Store::kAdjoints ? value : 0) +
                slots_[slot * slot_size_ + cell * kMoveLanes + lane];
      }
    }
  }

  void multiply(MoveEntries entries, const LaneProduct& product) override {
    const Move::Entries& values =
        entries.parameter < 0 ? move_->steps : move_->derivatives[entries.parameter];
    kernels_.multiply(
        {view_of(pattern_.starts), view_of(pattern_.columns), view_of(pattern_.places)},
        view_of(move_->starts), view_of(values[entries.direction]), product, view_of(slots_));
  }

  double dot(Index first_slot, Index second_slot) override {
    const double* first = &slots_[first_slot * slot_size_];
    return std::inner_product(first, first + slot_size_, &slots_[second_slot * slot_size_], 0.0);
  }

 private:
  HostView<double> stored(Store store) const {
    return store == Store::kFields ? args_->frame.fields : args_->frame.field_adjoints;
  }

  const MovePattern<Owned>& pattern_;
  const CpuKernels& kernels_;
  Index slot_size_;
  Owned<double> slots_;
  const HostArgs* args_ = nullptr;
  const Move* move_ = nullptr;
};

}  // namespace gannet::scr
