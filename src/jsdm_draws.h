#pragma once
// The community sampler's draws, written straight into R's matrices.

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
        beta_(rows_, model_.covariates() * model_.species()),
        gamma_(rows_, model_.covariates() * model_.traits.columns()),
        v_(rows_, model_.covariates() * model_.covariates()),
        rho_(rows_, 1),
        variance_(rows_, model_.species()),
        size_(rows_, model_.species()),
        families_(model_, rows_) {
    for (const bool kept : scored) scored_before_.push_back(scored_before_.back() + (kept ? 1 : 0));
    for (const jsdm::Level& level : model_.levels) {
      levels_.push_back(
          {{rows_, level.factors * model_.species()},
           {rows_, level.factors},
           {scored_before_.back() * sampler.chains(), level.units() * level.factors}});
    }
  }

  void keep(const jsdm::Chain& chain, Index draw) const {
    const jsdm::State& state = chain.state;
    const Index own = chain.number - first_chain_;
    const Index row = own * size_of(scored_) + draw, p = model_.covariates();
    beta_.set(row, state.coefficients, {0, p});
    const jsdm::NicheDistribution& niches =
        chain.community.describes_niches() ? state.described
                                           : static_cast<const jsdm::NicheDistribution&>(state);
    gamma_.set(row, niches.gamma.data(), p * niches.gamma.columns());
    const Matrix inverse_root =
        invert_lower_triangular(cholesky(niches.v_inverse).value_or(Matrix(p, p)));
    v_.set(row, multiply(transpose(inverse_root), inverse_root).data(), p * p);
    rho_.set(row, 0, model_.tree.rho.values()[niches.rho]);
    // That of one trial's latent value, where Z is the mean of several.
    for (Index j = 0; j < model_.species(); ++j)
      variance_.set(row, j, state.variances[j] * model_.responses.summary(j).most_trials);
    size_.set(row, state.sizes.data(), model_.species());
    families_.keep(state, row);
    for (Index r = 0; r < size_of(levels_); ++r) {
      const Range columns = chain.community.levels[r].columns;
      levels_[r].lambda.set(row, state.coefficients, columns);
      for (Index h = 0; h < columns.size(); ++h) {
        levels_[r].range.set(row, h,
                             model_.levels[r].ranges.values()[state.ranges[columns.begin + h]]);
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
      levels.push_back(Rcpp::List::create(Named("lambda") = level.lambda.matrix(),
                                          Named("range") = level.range.matrix(),
                                          Named("scores") = level.scores.matrix()));
    }
    return Rcpp::List::create(Named("beta") = beta_.matrix(), Named("gamma") = gamma_.matrix(),
                              Named("v") = v_.matrix(), Named("rho") = rho_.matrix(),
                              Named("variance") = variance_.matrix(),
                              Named("size") = size_.matrix(),
                              Named("families") = families_.to_list(), Named("levels") = levels);
  }

 private:
  struct LevelTables {
    DrawTable lambda, range, scores;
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
