// The precisions of the loadings.
#include <algorithm>
#include <cmath>

#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// At first all loadings have one prior, whose precision is a falling share of the number of rows.
// Factors then form from the broadest patterns, and seldom stick in a minor mode where one serves
// only a few species.
void anneal(Chain& chain, const Level& level, Range columns) {
  const double share =
      0.05 * std::pow(0.1, static_cast<double>(chain.state.sweeps) / kAnnealingSweeps);
  const auto rows = static_cast<double>(chain.community.model.responses.rows());
  std::fill_n(&chain.state.delta[columns.begin], level.is_exchangeable ? columns.size() : 1,
              std::max(1.0, share * rows));
}

void draw_psi(State& state, const Level& level, Range columns, const Vector& taus,
              RandomStream& random) {
  const Index sharing = level.is_exchangeable ? columns.size() : 1;
  for (Index first = columns.begin; first < columns.end; first += sharing) {
    for (Index j = 0; j < state.psi.rows(); ++j) {
      double squares = level.nu;
      for (Index c = first; c < first + sharing; ++c)
        squares += taus[c] * state.coefficients(j, c) * state.coefficients(j, c);
      const double psi = 2 * random.gamma((level.nu + static_cast<double>(sharing)) / 2) / squares;
      for (Index c = first; c < first + sharing; ++c) state.psi(j, c) = psi;
    }
  }
}

// Bhattacharya and Dunson (2011).
void draw_deltas(State& state, const Level& level, Range columns, RandomStream& random) {
  const Index species = state.psi.rows();
  Vector squares(columns.end);
  for (Index c = columns.begin; c < columns.end; ++c) {
    for (Index j = 0; j < species; ++j)
      squares[c] += state.psi(j, c) * state.coefficients(j, c) * state.coefficients(j, c);
  }
  for (Index c = columns.begin; c < columns.end; ++c) {
    const Range reach = level.is_exchangeable ? Range{c, c + 1} : columns;
    GammaPrior given = level.delta_prior(c - columns.begin);
    given.shape += static_cast<double>(species * (reach.end - c)) / 2;
    double others = 1;  // tau without this delta
    for (Index l = reach.begin; l < reach.end; ++l) {
      if (l != c) others *= state.delta[l];
      if (l >= c) given.rate += others * squares[l] / 2;
    }
    state.delta[c] = random.gamma(given.shape) / given.rate;
  }
}

}  // namespace

void update_shrinkage(Chain& chain) {
  RandomStream random = chain.stream(Purpose::kCommunity, kShrinkageStream);
  for (Index r = 0; r < size_of(chain.community.levels); ++r) {
    const Range columns = chain.community.levels[r].columns;
    const Level& level = chain.community.model.levels[r];
    if (level.is_common) continue;  // its delta moves with its factor
    if (chain.state.sweeps < kAnnealingSweeps) {
      anneal(chain, level, columns);
      continue;
    }
    draw_deltas(chain.state, level, columns, random);
    draw_psi(chain.state, level, columns, taus_of(chain.community, chain.state), random);
  }
}

}  // namespace gannet::jsdm
