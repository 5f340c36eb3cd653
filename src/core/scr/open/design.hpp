#pragma once
// What makes a model an open one. Its survey has one stratum, whose histories are single records:
// an animal in one class and one primary in which it was seen. Total `variant * primaries + j` is
// the hazard in primary j, where a variant is `cohort * classes + class`.

#include <vector>

#include "compute/matrix.hpp"

namespace gannet::scr {

// kNone is the Cormack-Jolly-Seber model, which conditions on each animal's first primary.
enum class Recruitment { kNone, kEntry, kPerCapita, kGrowth };

enum class MovementKind { kStatic, kNormal, kExponential, kStudent, kDiffusion };

struct Record {
  Index animal, animal_class, primary;
};

struct MovementDesign {
  MovementKind kind = MovementKind::kStatic;
  double radius = 0;  // of a kernel
  Vector habitat;     // by cell, the covariate that a diffusion drifts up; empty for no drift
  Vector durations;   // by move
  std::vector<Index> moves;  // by variant and, within it, by interval
};

struct OpenDesign {
  Recruitment recruitment = Recruitment::kEntry;
  Vector intervals;
  std::vector<Record> records;  // by history
  std::vector<Index> removed;   // the animals that were not released when last seen
  MovementDesign movement;

  Index primaries() const { return size_of(intervals) + 1; }
};

}  // namespace gannet::scr
