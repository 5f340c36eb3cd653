#pragma once
// The draws of what only some families have: thresholds, and the coefficients of detection.

#include <cmath>

#include "draw_table.h"
#include "jsdm/state.hpp"

namespace gannet::bridge {

class FamilyDraws {
 public:
  FamilyDraws(const jsdm::Model& model, Index rows)
      : thresholds_(rows, jsdm::threshold_count(model) * model.species()),
        alpha_(rows, model.responses.visits().covariates * model.species()),
        alpha_mean_(rows, model.responses.visits().covariates),
        alpha_sd_(rows, model.responses.visits().covariates) {}

  void keep(const jsdm::State& state, Index row) const {
    const Matrix &thresholds = state.shapes.thresholds, &alpha = state.detection.coefficients;
    thresholds_.set(row, thresholds.data(), thresholds.rows() * thresholds.columns());
    alpha_.set(row, alpha.data(), alpha.rows() * alpha.columns());
    alpha_mean_.set(row, state.detection.means.data(), alpha.rows());
    for (Index a = 0; a < alpha.rows(); ++a)
      alpha_sd_.set(row, a, 1 / std::sqrt(state.detection.precisions[a]));
  }

  Rcpp::List to_list() const {
    using Rcpp::Named;
    return Rcpp::List::create(
        Named("threshold") = thresholds_.matrix(), Named("alpha") = alpha_.matrix(),
        Named("alpha_mean") = alpha_mean_.matrix(), Named("alpha_sd") = alpha_sd_.matrix());
  }

 private:
  DrawTable thresholds_, alpha_, alpha_mean_, alpha_sd_;
};

}  // namespace gannet::bridge
