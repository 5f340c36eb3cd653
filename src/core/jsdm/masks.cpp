#include "jsdm/masks.hpp"

#include <algorithm>

#include "compute/dense.hpp"

namespace gannet::jsdm {

bool is_active(const Chain& chain, Index species, Index column) {
  const Community& community = chain.community;
  if (!community.has_masks()) return true;
  if (column >= size_of(community.selections_of)) return !community.is_common(column);
  const std::vector<Index>& selections = community.selections_of[column];
  return std::all_of(selections.begin(), selections.end(),
                     [&](Index s) { return chain.state.included(species, s) != 0; });
}

Vector mask_of(const Chain& chain, Index species) {
  Vector mask(chain.state.delta.size());
  for (Index c = 0; c < size_of(mask); ++c) mask[c] = is_active(chain, species, c) ? 1 : 0;
  return mask;
}

Vector whole_coefficients(const State& state, Index species) {
  Vector theta = coefficients_of(state, species);
  for (Index a = 0; a < state.dormant.columns(); ++a) theta[a] += state.dormant(species, a);
  return theta;
}

void set_whole_coefficients(Chain& chain, Index species, const Vector& values) {
  State& state = chain.state;
  for (Index c = 0; c < size_of(values); ++c) {
    const bool acts = is_active(chain, species, c);
    if (c < state.dormant.columns()) {
      state.coefficients(species, c) = acts ? values[c] : 0;
      state.dormant(species, c) = acts ? 0 : values[c];
    } else if (acts) {
      state.coefficients(species, c) = values[c];
    }
  }
}

void add_to_coefficients(Chain& chain, Index species, const double* step) {
  Vector theta = whole_coefficients(chain.state, species);
  for (Index c = 0; c < size_of(theta); ++c) theta[c] += step[c];
  set_whole_coefficients(chain, species, theta);
}

Matrix masked_precision(const Community& community, Matrix precision, const Vector& mask) {
  for (Index b = 0; b < size_of(mask); ++b) {
    for (Index a = 0; a < size_of(mask); ++a) precision(a, b) *= mask[a] * mask[b];
  }
  for (const Index c : community.common_columns) precision(c, c) = 1;
  return precision;
}

}  // namespace gannet::jsdm
