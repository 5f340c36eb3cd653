#pragma once
// What the kernels of signal strength read, on either backend.
//
// A call's signal at a microphone is normal, and is heard if it is over the threshold. So the
// hazard of being heard is -log Phi(-margin), where the margin is the mean signal less the
// threshold, in SDs. Fields, exposures and totals are then those of scr/survey.hpp. A detection
// takes its own hazard back out of the exposure, and adds the log density of its signal. Its
// `saturation` holds that signal less the threshold.

#include "scr/records.hpp"

namespace gannet::scr::signals {

// The margin at distance r is peak + slope r, or with spherical spreading
// peak + slope (r - 1) - 20 log10(r) / SD for r of 1 m or more.
struct SignalSet {
  double peak, slope, inverse_sd;
};

// Derivatives by the signal at the source, the log of minus its slope, and the log of its SD.
struct SignalGradient {
  double level = 0, slope = 0, sd = 0;

  GANNET_HOST_DEVICE SignalGradient& operator+=(const SignalGradient& other) {
    level += other.level;
    slope += other.slope;
    sd += other.sd;
    return *this;
  }
};

// By source and cell.
template <template <typename> class Array>
struct SignalTables {
  Array<double> margins, hazards;
  Array<double> heard, residuals, squares;  // adjoints, times 1, a residual and its square
};

template <template <typename> class View>
struct SignalArgs : KernelArgs<View> {
  View<const SignalSet> signal_sets;
  View<const Index> places;   // by source: added to a cell's number, gives its place in a table
  View<const Index> sources;  // by detection
  SignalTables<View> tables;
  bool is_spherical;
};

template <template <typename> class To, typename From, typename Convert>
SignalTables<To> convert_signals(From& a, const Convert& convert) {
  return {convert(a.margins), convert(a.hazards), convert(a.heard), convert(a.residuals),
          convert(a.squares)};
}

}  // namespace gannet::scr::signals
