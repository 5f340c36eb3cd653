#pragma once
// The matrices that move activity centres between primaries. Every row sums to 1.

#include <optional>

#include "compute/backend.hpp"
#include "scr/model.hpp"
#include "scr/program.hpp"

namespace gannet::scr {

class Movement {
 public:
  // Throws std::length_error if the matrices would not fit in the backend's memory.
  Movement(const Model& model, const OpenDesign& design, const Backend& backend);

  // Its places are left for the layout to fill.
  const MovePattern<Owned>& pattern() const { return pattern_; }

  // `predictors` are the log scale, and then the log shape or the drift. Nothing if they are too
  // extreme to work with.
  std::optional<Move> make(Index move, const MoveSlopes& predictors, bool with_slopes) const;

 private:
  void find_neighbours(const Stratum& stratum, const Backend& backend);
  Move kernel(const MoveSlopes& predictors, bool with_slopes) const;
  std::optional<Move> diffusion(double duration, const MoveSlopes& predictors) const;
  Range row(Index cell) const { return {pattern_.starts[cell], pattern_.starts[cell + 1]}; }
  Index cells() const { return size_of(pattern_.starts) - 1; }

  const MovementDesign& design_;
  double cell_area_;     // in square metres
  double least_chance_;  // of a move that is worth keeping
  MovePattern<Owned> pattern_;
  std::vector<Index> kinds_;  // by entry, its place among the distinct squared distances
  Vector squared_distances_;
};

}  // namespace gannet::scr
