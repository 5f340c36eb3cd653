#pragma once
// Neighbouring cells say nearly the same of a draw. So the cells are coloured as interleaved
// lattices, and each colour takes its own run of the draws. The sum over cells is still unbiased,
// and costs the less the more colours there are.

#include <vector>

#include "scr/effects/draw_sums.hpp"

namespace gannet::scr::effects {

// The most colours whose lattices have at most this many cells for each of theirs.
Index colours_for(double coarseness, Index draws);

Index colour_of(Index column, Index row, Index colours);

class Subsamples {
 public:
  struct Part {
    std::vector<Index> cells;
    Range draws;
    Matrix multipliers, log_weights, hazards;
  };

  // `colours` has one of `count` for each cell. The sample's sums must outlive this.
  Subsamples(const Sample& whole, const std::vector<Index>& colours, Index count);

  const std::vector<Part>& parts() const { return parts_; }
  Sample sample(const Part& part) const {
    return {part.multipliers, part.log_weights, part.hazards, sums_};
  }

  // As those of DrawSums.
  Vector log_means(DrawSums& sums) const;
  SampleAdjoints reverse(DrawSums& sums, const Vector& log_means, const Vector& adjoints) const;

 private:
  const std::vector<DrawSum>& sums_;
  Index cells_, draws_, sites_, rows_;
  std::vector<Part> parts_;
};

Vector values_at(const Vector& values, const std::vector<Index>& places);
Matrix rows_of(const Matrix& x, Range rows);

}  // namespace gannet::scr::effects
