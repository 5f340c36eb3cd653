#include "jsdm/associations.hpp"

#include <cmath>

#include "compute/quantile.hpp"

namespace gannet::jsdm {

AssociationSummary summarise_association(const LoadingDraws& loadings, Index first, Index second,
                                         double tail) {
  Vector values(loadings.draws);
  for (Index factor = 0; factor < loadings.factors; ++factor) {
    const double* a = loadings.values + (first * loadings.factors + factor) * loadings.draws;
    const double* b = loadings.values + (second * loadings.factors + factor) * loadings.draws;
    for (Index i = 0; i < loadings.draws; ++i) values[i] += a[i] * b[i];
  }
  const auto size = static_cast<double>(loadings.draws);
  double total = 0;
  double positive = 0;  // a zero, which selection can give, counts half
  for (const double value : values) {
    total += value;
    positive += value > 0 ? 1 : (value == 0 ? 0.5 : 0);
  }
  const double mean = total / size;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / (size - 1)), quantile_of(values.data(), loadings.draws, tail),
          quantile_of(values.data(), loadings.draws, 1 - tail), positive / size};
}

}  // namespace gannet::jsdm
