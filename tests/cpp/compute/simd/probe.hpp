#pragma once
// Carries vector functions, compiled for each instruction set, to tests compiled for the baseline.

#include "compute/instruction_set.hpp"
#include "compute/view.hpp"

namespace gannet {

// Those from kSumLanes on give every lane of a pack the same result.
enum class Probe {
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSqrt,
  kClampedMagnitude,
  kSumLanes,
  kLargestLane,
  kAllNegative
};

// Each replaces the values, which fill whole packs, by their results. It returns a pack's lanes.
namespace baseline {
Index probe(Probe function, HostView<double> values);
}
namespace avx2 {
Index probe(Probe function, HostView<double> values);
}
namespace avx512 {
Index probe(Probe function, HostView<double> values);
}

}  // namespace gannet
