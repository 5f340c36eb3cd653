#include "jsdm/grid_prior.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "compute/require.hpp"
#include "compute/special.hpp"

namespace gannet::jsdm {

GridPrior::GridPrior(Vector values, Vector weights) {
  require(values.size() == weights.size() && all_finite(values) && all_finite(weights), "a grid");
  for (Index i = 0; i < size_of(values); ++i) {
    if (weights[i] <= 0) continue;
    values_.push_back(values[i]);
    weights_.push_back(weights[i]);
  }
  require(!values_.empty() && *std::min_element(values_.begin(), values_.end()) >= 0, "a grid");
  std::partial_sum(weights_.begin(), weights_.end(), std::back_inserter(cumulative_));
}

Index GridPrior::nearest(double value) const {
  return std::min_element(
             values_.begin(), values_.end(),
             [&](double a, double b) { return std::abs(a - value) < std::abs(b - value); }) -
         values_.begin();
}

GridPrior::Proposal GridPrior::propose(Index current, Index observations,
                                       RandomStream& random) const {
  const auto count = static_cast<double>(observations);
  if (random.uniform() < std::min(0.3, 40 / count)) {
    const double point = random.uniform() * cumulative_.back();
    return {
        std::lower_bound(cumulative_.begin(), cumulative_.end() - 1, point) - cumulative_.begin(),
        0};
  }
  const double reach = static_cast<double>(values_.size()) * std::min(0.5, 4 / std::sqrt(count));
  const auto step = static_cast<Index>(std::pow(std::max(reach, 1.0) + 1, random.uniform()));
  const Index index = random.uniform() < 0.5 ? current - step : current + step;
  if (!in_range(index, size_of(values_))) return {current, -kInfinity};
  return {index, std::log(weights_[index] / weights_[current])};
}

}  // namespace gannet::jsdm
