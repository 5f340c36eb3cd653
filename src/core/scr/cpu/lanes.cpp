#include "scr/cpu/lanes.hpp"

#include <numeric>

namespace gannet::scr {

CpuLanes::CpuLanes(const Layout& layout, const CpuKernels& kernels)
    : pattern_(layout.pattern),
      kernels_(kernels),
      slot_size_(size_of(pattern_.places) * kMoveLanes),
      slots_(kSlots * slot_size_) {}

HostView<double> CpuLanes::stored(Store store) const {
  return store == Store::kFields ? args_->frame.fields : args_->frame.field_adjoints;
}

void CpuLanes::gather(Index slot, Store store, HostView<const Index> fields) {
  const HostView<double> from = stored(store);
  Index to = slot * slot_size_;
  for (const Index place : pattern_.places) {
    for (Index lane = 0; lane < kMoveLanes; ++lane) {
      slots_[to++] = lane < fields.size() ? from[place + fields[lane] * kTileCells] : 0;
    }
  }
}

void CpuLanes::scatter(Index slot, Store store, HostView<const Index> fields) {
  const HostView<double> to = stored(store);
  for (Index cell = 0; cell < size_of(pattern_.places); ++cell) {
    for (Index lane = 0; lane < fields.size(); ++lane) {
      double& value = to[pattern_.places[cell] + fields[lane] * kTileCells];
      value = (store == Store::kAdjoints ? value : 0) +
              slots_[slot * slot_size_ + cell * kMoveLanes + lane];
    }
  }
}

void CpuLanes::multiply(MoveEntries entries, const LaneProduct& product) {
  const Move::Entries& values =
      entries.parameter < 0 ? move_->steps : move_->derivatives[entries.parameter];
  kernels_.multiply({view_of(pattern_.starts), view_of(pattern_.columns), view_of(pattern_.places)},
                    view_of(move_->starts), view_of(values[entries.direction]), product,
                    view_of(slots_));
}

double CpuLanes::dot(Index first_slot, Index second_slot) {
  const auto first = slots_.begin() + first_slot * slot_size_;
  return std::inner_product(first, first + slot_size_, slots_.begin() + second_slot * slot_size_,
                            0.0);
}

}  // namespace gannet::scr
