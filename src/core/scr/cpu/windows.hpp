#pragma once
// A quicker sum of a half-normal capture history, where the cells lie in rows and columns.
//
// Apart from its detections, a history's probability is a *shared factor*: the cell's weight, the
// exposure and the captures. Many histories have the same one, so it is computed once. The
// detections' half-normals multiply to one Gaussian, a function of x times one of y. So a cell
// needs no exp, and only a *window* round the Gaussian's centre counts.

#include "scr/cpu/axis.hpp"
#include "scr/layout.hpp"

namespace gannet::scr {

// A lattice is stored in strips of kAxisStep columns, row by row. Runs of rows are multiples of
// this.
constexpr Index kPatchRows = 4;

// An axis, and the factors along it, are followed by room for a pack that starts at their end.
constexpr Index kSpareValues = 32;

struct Strip {
  Range rows;    // those that hold its cells
  Index origin;  // added to row * kAxisStep, gives the row's place in a shared factor
};

// A region's lattice. One without shared factors is not used.
struct Lattice {
  Range xs, ys;  // runs of the coordinates
  Range strips, shared_factors;
};

struct SharedFactor {
  CaptureHistory history;  // without detections
  Index origin;            // of its values
};

// Neighbouring strips, whose adjoints one thread adds up.
struct Band {
  Index region;
  Range strips;  // counted within the lattice
};

// exp(-depth - rate * squared distance from the centre)
struct Gaussian {
  double x, y, rate, depth;
};

// The cells where a history's Gaussian exceeds exp(-depth). It has no strips if tiles were used.
struct Window {
  Gaussian gaussian;
  double depth;
  double log_correction;  // no term exceeds the Gaussian by a factor over exp(exp(this))
  double sum;             // of the shared factor times the terms, for a Gaussian with a peak of 1
  Range strips, rows;
};

template <template <typename> class Array>
struct WindowArrays {
  Array<double> coordinates;
  Array<Lattice> lattices;  // by region
  Array<Strip> strips;
  Array<SharedFactor> shared_factors;
  Array<Index> places;           // each cell's in a shared factor, or -1
  Array<Index> history_factors;  // or -1
  Array<Band> bands;
};

// The working arrays of one parameter vector.
template <template <typename> class Array>
struct WindowFrame {
  Array<double> values, adjoints;  // of the shared factors, and of their logarithms
  Array<Window> windows;           // by history
};

// One thread's working arrays: the factors in x and y of a Gaussian and of each detection, and the
// terms of one strip.
template <template <typename> class Array>
struct WindowScratch {
  Array<double> across, down, terms;
};

// What a kernel needs to work on windows.
struct WindowTask {
  WindowArrays<HostArgs::ReadView> arrays;
  WindowFrame<HostView> frame;
  WindowScratch<HostView> scratch;
};

class Windows {
 public:
  Windows(const Layout& layout, ShapeKind shape, int threads);

  bool in_use() const { return !arrays_.shared_factors.empty(); }
  bool serves(Index history) const { return in_use() && arrays_.history_factors[history] >= 0; }
  Index bands() const { return size_of(arrays_.bands); }
  Index frame_bytes() const;

  void reserve(Index members);
  WindowTask task(Index member, int thread);

 private:
  WindowArrays<Owned> arrays_;
  Index values_ = 0;
  std::vector<WindowFrame<Owned>> frames_;
  std::vector<WindowScratch<Owned>> scratch_;
};

}  // namespace gannet::scr
