#include "compute/quantile.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace gannet {
namespace {

// Moves at least the `wanted` first values, in the order `before`, to the front, and returns how
// many it moved. Those cannot come after the last of the leaders of `wanted` groups. Unlike a
// selection this has no branch to mispredict, and for a tail it leaves little to select from.
template <typename Order>
Index gather_tail(double* values, Index count, Index wanted, Order before) {
  const Index each = count / wanted;
  if (each < 8) return count;
  double bound = values[0];
  for (Index group = 0; group < wanted; ++group) {
    double first = values[group * each];
    for (Index i = 1; i < each; ++i) first = std::min(first, values[group * each + i], before);
    bound = group == 0 ? first : std::max(bound, first, before);
  }
  Index kept = 0;
  for (Index i = 0; i < count; ++i) {
    const double value = std::exchange(values[i], values[kept]);
    values[kept] = value;
    kept += before(bound, value) ? 0 : 1;
  }
  return kept;
}

// For a probability up to a half, counted from the start of the order. Reorders the values.
template <typename Order>
double tail_quantile(double* values, Index count, double probability, Order before) {
  const double place = probability * static_cast<double>(count - 1);
  const auto rank = static_cast<Index>(place);
  double* end = values + gather_tail(values, count, rank + 2, before);
  std::nth_element(values, values + rank, end, before);
  const double share = place - static_cast<double>(rank);
  if (share == 0) return values[rank];
  const double next = *std::min_element(values + rank + 1, end, before);
  return next == values[rank] ? next : (1 - share) * values[rank] + share * next;
}

}  // namespace

double quantile_of(double* values, Index count, double probability) {
  return probability <= 0.5 ? tail_quantile(values, count, probability, std::less<>())
                            : tail_quantile(values, count, 1 - probability, std::greater<>());
}

}  // namespace gannet
