#pragma once
// A program derives more fields from a survey's own, and the integrators differentiate through it.
// An open population's recursions are written as one. Each field is set once, before it is read.

#include <array>
#include <vector>

#include "compute/aligned.hpp"
#include "compute/matrix.hpp"
#include "scr/records.hpp"

namespace gannet::scr {

template <typename T>
using Owned = AlignedVector<T>;

// Forward carries animals to where they go. Backward averages a field over where they will go.
enum Direction : std::uint8_t { kForward, kBackward };

constexpr Index kMoveParameters = 2;
using MoveSlopes = std::array<double, kMoveParameters>;

inline void add_move_slopes(MoveSlopes& total, const MoveSlopes& part) {
  for (Index p = 0; p < kMoveParameters; ++p) total[p] += part[p];
}

// One interval's matrix of moves between cells: the sum of weights[k] P^k, for a sparse P.
struct Move {
  using Entries = std::array<Vector, 2>;  // by direction

  std::vector<Index> starts;  // a row has the first so many of the pattern's entries, in its order
  Vector weights;
  Entries steps;                                // P
  std::array<Entries, kMoveParameters> slopes;  // of P; empty where a parameter leaves it alone
  double speed = 0;  // the first parameter also changes the matrix by speed (P - I) times itself
};

// Fields that one Move takes to others. No source is there twice.
struct MoveGroup {
  Index move;
  Direction direction;
  std::vector<Index> sources, targets;
};

struct Stage {
  Range instructions;
  std::vector<MoveGroup> moves;  // after the instructions
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Stage> stages;
  Index field_count = 0;
  Index first_constant = 0, constant_count = 0;  // constants have consecutive fields
  std::vector<Index> totals;                     // fields to sum over the cells

  // With movement the program reads the histories, each from its field, and not they the program.
  std::vector<Index> history_fields;
  MovePattern<Owned> pattern;
};

}  // namespace gannet::scr
