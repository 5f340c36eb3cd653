#pragma once
// Include between simd/begin.hpp and simd/end.hpp.

namespace gannet::GANNET_TARGET {

GANNET_FORMULA Wide probe_pack(Probe function, const Wide& x) {
  switch (function) {
    case Probe::kExp:
      return exp(x);
    case Probe::kExpm1:
      return expm1(x);
    case Probe::kLog:
      return log(x);
    case Probe::kLog1p:
      return log1p(x);
    case Probe::kSqrt:
      return sqrt(x);
    case Probe::kClampedMagnitude:
      return at_most(at_least(magnitude(x), 1.0), 2.0);
    case Probe::kSumLanes:
      return splat<Wide>(sum_lanes(x));
    case Probe::kLargestLane:
      return splat<Wide>(largest_lane(x));
    case Probe::kAllNegative:
      break;
  }
  return splat<Wide>(all_below(x, 0.0) ? 1 : 0);
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each target includes this file once
Index probe(Probe function, HostView<double> values) {
  for (Index i = 0; i < values.size(); i += Wide::kLanes) {
    store(values, i, probe_pack(function, load<Wide>(values, i)));
  }
  return Wide::kLanes;
}

}  // namespace gannet::GANNET_TARGET
