#pragma once
// Rank-normalised split R-hat and effective sizes (Vehtari and others 2021). The values are those
// of R's posterior package, which takes too long over thousands of variables.

#include "compute/matrix.hpp"

namespace gannet::infer {

// Each is NaN where it is undefined: for draws that are constant, not finite or too few.
struct Convergence {
  double rhat;
  double ess_bulk;
  double ess_tail;
};

// `draws` holds one variable, chain after chain. Splitting leaves 2 chains floor(length / 2) draws,
// and `normal_scores` has the normal quantile of each rank 1, 1.5, 2, ..., where a half is a tie.
Convergence measure_convergence(const double* draws, Index length, Index chains,
                                const Vector& normal_scores);

}  // namespace gannet::infer
