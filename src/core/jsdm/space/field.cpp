#include "jsdm/space/field.hpp"

#include <algorithm>
#include <utility>

#include "compute/interrupts.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kBudgetBytes = 0x1p29;
constexpr double kLeastHeld = 16;

double bytes_each(const Process& process, Index units) {
  Index width = 0;
  if (process.method == Method::kFull) width = units + kSparseNeighbours;
  if (process.method == Method::kPredictiveProcess)
    width = process.knots.size() + kSparseNeighbours;
  if (process.method == Method::kNearestNeighbours) width = process.neighbours;
  return 8.0 * static_cast<double>(units) * static_cast<double>(width + 2);
}

Index capacity_for(const Process& process, Index units) {
  return static_cast<Index>(std::max(kLeastHeld, kBudgetBytes / bytes_each(process, units)));
}

CorrelationMaker maker_for(const Process& process, const Vector& rows, Monitor& monitor) {
  if (process.method == Method::kFull) return full_process(process, rows, monitor);
  if (process.method == Method::kPredictiveProcess) return predictive_process(process, monitor);
  if (process.method == Method::kNone) return nullptr;
  return nearest_neighbours(process, monitor);
}

}  // namespace

Field::Field(const Process& process, const Vector& rows, Vector ranges, Monitor& monitor,
             Vector time_ranges)
    : ranges_(std::move(ranges)),
      time_ranges_(std::move(time_ranges)),
      maker_(maker_for(process, rows, monitor)),
      independent_(no_correlation(size_of(rows))),
      capacity_(capacity_for(process, size_of(rows))),
      slots_(ranges_.size() * time_ranges_.size()) {}

double Field::bytes(const Process& process, Index units, Index ranges) {
  return bytes_each(process, units) *
         static_cast<double>(std::min(ranges, capacity_for(process, units)) + 3);
}

std::shared_ptr<const Correlation> Field::at(Index range) const {
  const Ranges ranges{ranges_[range % size_of(ranges_)], time_ranges_[range / size_of(ranges_)]};
  if (ranges.is_independent()) return independent_;
  Slot& slot = slots_[range];
  const auto making = lock_heeding(slot.making);
  std::unique_lock<std::mutex> books(bookkeeping_);
  slot.last_use = ++uses_;
  if (slot.made) return slot.made;
  books.unlock();
  std::shared_ptr<const Correlation> made = maker_(ranges);
  books.lock();
  if (++held_ > capacity_) drop_oldest();
  return slot.made = std::move(made);
}

void Field::drop_oldest() const {
  const auto age = [](const Slot& slot) { return std::make_pair(!slot.made, slot.last_use); };
  std::min_element(slots_.begin(), slots_.end(), [&](const Slot& a, const Slot& b) {
    return age(a) < age(b);
  })->made.reset();
  --held_;
}

}  // namespace gannet::jsdm
