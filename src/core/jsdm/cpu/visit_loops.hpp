#pragma once
// The loop round visits.hpp. Include between simd/begin.hpp and simd/end.hpp.

#include "compute/simd/singles_math.hpp"

#include "jsdm/visits.hpp"

namespace gannet::jsdm::GANNET_TARGET {

// A pack of rows for each dimension.
struct PackScores {
  using V = gannet::GANNET_TARGET::Singles;

  float* values;

  GANNET_FORMULA V at(Index a) const { return V::from(values + a * V::kLanes); }
  GANNET_FORMULA void clear(Index a) const { V::filled(0).to(values + a * V::kLanes); }
  GANNET_FORMULA void add(Index a, const V& x) const { (at(a) + x).to(values + a * V::kLanes); }
  GANNET_FORMULA void scale(Index a, const V& x) const { (at(a) * x).to(values + a * V::kLanes); }
};

inline void answer_visits(Query query, const CellArrays<HostView>& cells,
                          const VisitedSpecies& own) {
  using V = PackScores::V;
  const PackScores scores{own.scores};
  for (Index row = 0; row < own.rows; row += V::kLanes) {
    const Index at = place_of(row, own.species, cells.species);
    // Misses are wanted before any linear predictor is known.
    const V mean = query == Query::kTakeStep ? V::filled(0) : V::from(own.means + at);
    const V answer = gannet::GANNET_TARGET::visit_terms(query, cells, {row, own.species, at}, mean,
                                                        own.coefficients, 0, scores);
    if (query == Query::kTakeStep) answer.to(&cells.misses[at]);
    if (query == Query::kGain) own.sums[0] += sum_lanes(answer);
    for (Index a = 0, pair = 0; a <= cells.visits.covariates; ++a) {
      if (query == Query::kDerivative) own.sums[a] += sum_lanes(scores.at(a));
      for (Index b = 0; b <= a && query == Query::kCurvature; ++b)
        own.sums[pair++] += sum_lanes(scores.at(a) * scores.at(b));
    }
  }
}

}  // namespace gannet::jsdm::GANNET_TARGET
