#pragma once
// A quicker route to a half-normal history's sum, where the cells lie in rows and columns.
//
// All that a history has apart from its detections is its *backdrop*, which many share and which is
// computed once. Its detections' falloffs multiply to one normal bump, a function of x times one of
// y. So the sum needs no exp for each cell, and only a *window* round the bump's centre counts.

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
  Index origin;  // added to row * kAxisStep, gives the row's place in a backdrop
};

// A region's lattice. One without backdrops is not used.
struct Lattice {
  Range xs, ys;  // runs of the coordinates
  Range strips, backdrops;
};

struct Backdrop {
  History history;  // without detections
  Index origin;     // of its values
};

// Neighbouring strips, whose adjoints one thread adds up.
struct Band {
  Index region;
  Range strips;  // counted within the lattice
};

// exp(-depth - rate * squared distance from the centre)
struct Bump {
  double x, y, rate, depth;
};

// Where one history's terms exceed exp(-depth) of their bound. It has no strips if tiles were used.
struct Window {
  Bump bump;
  double depth;
  double log_load;  // saturation and conversion raise no term by more than exp(exp(log_load))
  double sum;       // of the backdrop times the terms, with the bump's peak taken as 1
  Range strips, rows;
};

template <template <typename> class Array>
struct WindowArrays {
  Array<double> coordinates;
  Array<Lattice> lattices;  // by region
  Array<Strip> strips;
  Array<Backdrop> backdrops;
  Array<Index> places;             // each cell's in a backdrop, or -1
  Array<Index> history_backdrops;  // or -1
  Array<Band> bands;
};

// The working arrays of one parameter vector.
template <template <typename> class Array>
struct WindowFrame {
  Array<double> values, adjoints;  // of the backdrops, and of their logarithms
  Array<Window> windows;           // by history
};

// One thread's working arrays: the factors in x and y of a bump and of each detection, and the
// terms of one strip.
template <template <typename> class Array>
struct WindowScratch {
  Array<double> across, down, terms;
};

// What a kernel needs to work on windows.
struct WindowTask {
  template <typename T>
  using ReadView = HostView<const T>;

  WindowArrays<ReadView> arrays;
  WindowFrame<HostView> frame;
  WindowScratch<HostView> scratch;
};

class Windows {
 public:
  Windows(const Layout& layout, ShapeKind shape, int threads);

  bool in_use() const { return !arrays_.backdrops.empty(); }
  bool serves(Index history) const { return in_use() && arrays_.history_backdrops[history] >= 0; }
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
