#pragma once

#include <cmath>

#include "infer/sampling.hpp"
#include "support/compare.hpp"

namespace gannet::test {

// Checks the mean of f over the draws to 4.5 Monte Carlo errors, taken from the means of 25 batches
// in each chain. That error must itself be under `largest_error`, or a stuck sampler would pass.
template <typename Function>
void check_expectation(const infer::Chains& chains, const Function& f, double expected,
                       double largest_error) {
  constexpr Index kBatches = 25;
  REQUIRE(!chains.empty());
  const auto batches = static_cast<double>(kBatches * size_of(chains));
  double mean = 0;
  double mean_square = 0;
  for (const std::vector<Vector>& chain : chains) {
    const Index length = size_of(chain) / kBatches;
    for (Index batch = 0; batch < kBatches; ++batch) {
      double batch_mean = 0;
      for (Index i = 0; i < length; ++i) {
        batch_mean += f(chain[batch * length + i]) / static_cast<double>(length);
      }
      mean += batch_mean / batches;
      mean_square += batch_mean * batch_mean / batches;
    }
  }
  const double error = std::sqrt((mean_square - mean * mean) / (batches - 1));
  CHECK(error < largest_error);
  CHECK(mean == Near{expected, 4.5 * error});
}

inline auto coordinate(Index i) {
  return [=](const Vector& x) { return x[i]; };
}

inline auto product(Index i, Index j) {
  return [=](const Vector& x) { return x[i] * x[j]; };
}

}  // namespace gannet::test
