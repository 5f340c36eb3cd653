#pragma once
// The community sampler's draws, written straight into R's matrices.

#include "jsdm/reported.hpp"
#include "jsdm/sampler.hpp"
#include "jsdm_family_draws.h"

namespace gannet::bridge {

class JsdmDraws {
 public:
  JsdmDraws(const jsdm::Sampler& sampler, const std::vector<bool>& scored)
      : model_(sampler.community().model),
        scored_(scored),
        first_chain_(sampler.first_chain()),
        rows_(size_of(scored) * sampler.chains()),
        beta_(rows_, model_.reported_covariates() * model_.species()),
        gamma_(rows_, model_.reported_covariates() * model_.traits.columns()),
        v_(rows_, model_.reported_covariates() * model_.reported_covariates()),
        rho_(rows_, 1),
        variance_(rows_, model_.species()),
        size_(rows_, model_.species()),
        families_(model_, rows_) {
    for (const bool kept : scored) scored_before_.push_back(scored_before_.back() + (kept ? 1 : 0));
    for (const jsdm::Level& level : model_.levels) {
      levels_.push_back(
          {{rows_, level.factors * model_.species()},
           {rows_, level.factors},
           {rows_, level.process.units.has_time() ? level.factors : 0},
           {scored_before_.back() * sampler.chains(), level.units() * level.factors}});
    }
  }

  void keep(const jsdm::Chain& chain, Index draw) const {
    const jsdm::State& state = chain.state;
    const Index own = chain.number - first_chain_;
    const Index row = own * size_of(scored_) + draw, p = model_.reported_covariates();
    const jsdm::ReportedNiches niches = jsdm::reported_niches(chain);
    beta_.set(row, niches.beta, {0, p});
    gamma_.set(row, niches.gamma.data(), p * niches.gamma.columns());
    v_.set(row, niches.v.data(), p * p);
    rho_.set(row, 0, niches.rho);
    // That of one trial's latent value, where Z is the mean of several.
    for (Index j = 0; j < model_.species(); ++j)
      variance_.set(row, j, state.variances[j] * model_.responses.summary(j).most_trials);
    size_.set(row, state.sizes.data(), model_.species());
    families_.keep(state, row);
    for (Index r = 0; r < size_of(levels_); ++r) {
      const Range columns = chain.community.levels[r].columns;
      levels_[r].lambda.set(row, state.coefficients, columns);
      for (Index h = 0; h < columns.size(); ++h) {
        const spatial::Ranges ranges = model_.levels[r].ranges_at(state.ranges[columns.begin + h]);
        levels_[r].range.set(row, h, ranges.space);
        if (model_.levels[r].process.units.has_time())
          levels_[r].time_range.set(row, h, ranges.time);
      }
      if (!scored_[draw]) continue;
      const Matrix scores = jsdm::scores_of(chain, r);
      levels_[r].scores.set(own * scored_before_.back() + scored_before_[draw], scores.data(),
                            scores.rows() * scores.columns());
    }
  }

  Rcpp::List to_list() const {
    using Rcpp::Named;
    Rcpp::List levels;
    for (const LevelTables& level : levels_) {
      Rcpp::List own = Rcpp::List::create(Named("lambda") = level.lambda.matrix(),
                                          Named("range") = level.range.matrix(),
                                          Named("scores") = level.scores.matrix());
      if (level.time_range.matrix().ncol() > 0) own["time_range"] = level.time_range.matrix();
      levels.push_back(own);
    }
    return Rcpp::List::create(Named("beta") = beta_.matrix(), Named("gamma") = gamma_.matrix(),
                              Named("v") = v_.matrix(), Named("rho") = rho_.matrix(),
                              Named("variance") = variance_.matrix(),
                              Named("size") = size_.matrix(),
                              Named("families") = families_.to_list(), Named("levels") = levels);
  }

 private:
  struct LevelTables {
    DrawTable lambda, range, time_range, scores;
  };

  const jsdm::Model& model_;
  std::vector<bool> scored_;
  std::vector<Index> scored_before_{0};
  Index first_chain_, rows_;
  DrawTable beta_, gamma_, v_, rho_, variance_, size_;
  FamilyDraws families_;
  std::vector<LevelTables> levels_;
};

}  // namespace gannet::bridge
