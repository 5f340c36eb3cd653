#pragma once

#include <memory>
#include <mutex>

#include "jsdm/space/correlation.hpp"

namespace gannet::jsdm {

// A level's correlation at each range of its grid. Each is made when a chain first asks for it, and
// all chains share it. Beyond a budget of memory, the one least recently asked for is dropped.
class Field {
 public:
  // `process` and `rows` must outlive it.
  Field(const Process& process, const Vector& rows, Vector ranges, Monitor& monitor,
        Vector time_ranges = {0});

  // See Level::ranges_at().
  std::shared_ptr<const Correlation> at(Index range) const;

  static double bytes(const Process& process, Index units, Index ranges);

 private:
  struct Slot {
    std::mutex making;
    std::shared_ptr<const Correlation> made;
    Index last_use = 0;
  };

  void drop_oldest() const;

  Vector ranges_, time_ranges_;
  CorrelationMaker maker_;
  std::shared_ptr<const Correlation> independent_;
  Index capacity_;
  mutable std::vector<Slot> slots_;
  mutable std::mutex bookkeeping_;
  mutable Index uses_ = 0, held_ = 0;
};

}  // namespace gannet::jsdm
