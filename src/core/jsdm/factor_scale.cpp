#include "jsdm/factor_scale.hpp"

#include "compute/dense.hpp"

namespace gannet::jsdm {

FactorScale::FactorScale(Chain& chain, Index level, Index column, bool moves_tau)
    : chain_(chain),
      level_(chain.community.model.levels[level]),
      plan_(chain.community.levels[level]),
      column_(column),
      moves_tau_(moves_tau),
      coupling_(chain.state.gamma.data()),
      couplings_(chain.community.model.coupling_sd > 0 ? chain.state.gamma.rows() : 0) {
  coupling_ += couplings_ * chain.community.model.coupling_of(column);
}

ScaleDensity FactorScale::density() const {
  const State& state = chain_.state;
  const double sd = chain_.community.model.coupling_sd;
  ScaleDensity density{static_cast<double>(plan_.coupled.size()) / 2,
                       sd > 0 ? dot(coupling_, coupling_, couplings_) / (sd * sd) : 0, 0};
  if (!moves_tau_) {
    density.power -= static_cast<double>(state.psi.rows()) / 2;
    for (Index j = 0; j < state.psi.rows(); ++j)
      density.loadings +=
          state.psi(j, column_) * state.coefficients(j, column_) * state.coefficients(j, column_);
    density.loadings *= taus_of(chain_.community, state)[column_];
    return density;
  }
  const GammaPrior& prior = level_.delta_prior(column_ - plan_.columns.begin);
  density.power += prior.shape;
  density.scores += 2 * prior.rate * state.delta[column_];
  // The later factors keep their tau.
  if (has_next_delta()) {
    density.power -= level_.later_delta.shape;
    density.loadings = 2 * level_.later_delta.rate * state.delta[column_ + 1];
  }
  return density;
}

void FactorScale::apply(double t) const {
  State& state = chain_.state;
  const double factor = std::exp(t / 2);
  for (Index a = 0; a < couplings_; ++a) coupling_[a] *= factor;
  for (Index j = 0; j < state.psi.rows(); ++j) state.coefficients(j, column_) /= factor;
  if (!moves_tau_) return;
  state.delta[column_] *= factor * factor;
  if (has_next_delta()) state.delta[column_ + 1] /= factor * factor;
}

FactorScale::Proposal FactorScale::propose(RandomStream& random) const {
  const Index range = chain_.state.ranges[column_], units = size_of(plan_.rows);
  GridPrior::Proposal next{range, 0};
  if (level_.range_count() > 1) next = level_.propose_ranges(range, units, random);
  if (!moves_tau_) return {next.index, 0, next.log_ratio};
  const spatial::Ranges before = level_.ranges_at(range), after = level_.ranges_at(next.index);
  // The pattern in space fixes the variance, so that trades little against the range in time.
  if (before.time != after.time) return {next.index, 0, next.log_ratio};
  const double from = before.space, to = after.space;
  const double spread = 1.5 * std::pow(static_cast<double>(units), -random.uniform() / 2);
  double t = spread * random.normal() * (next.index == range ? 1 : 0.4);
  if (from > 0 && to > 0) t -= random.uniform() * std::log(to / from);
  const ScaleDensity prior = density();
  return {next.index, t, next.log_ratio + prior(t) - prior(0)};
}

}  // namespace gannet::jsdm
