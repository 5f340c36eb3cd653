#pragma once

#include "scr/model.hpp"

namespace gannet::scr {

struct DemographyGradient {
  Vector survival, recruitment;
};

// One variant's survival and entry, from their linear predictors by interval. It serves both the
// likelihood and the estimates that R reports.
class Demography {
 public:
  Demography(const OpenDesign& design, Vector survival, const Vector& recruitment);

  double log_survival(Index interval) const { return log_survivals_[interval]; }

  // By primary, the shares of the superpopulation that are first present, and that are alive.
  // Without recruitment nothing is known of numbers, and all count as alive at each.
  const Vector& entries() const { return entries_; }
  Vector alive() const;

  // From derivatives by each log survival and each entry, to those by the predictors.
  DemographyGradient reverse(Vector by_log_survival, const Vector& by_entry) const;

 private:
  double next_entry(Index interval, double log_phi, double predictor);
  double grow(Index interval, double log_lambda, double by_predictor);

  const OpenDesign& design_;
  Vector survival_, log_survivals_, entries_{1};
  // If the population grows at a rate: its size by primary, and by interval the derivative of
  // log lambda by the recruitment predictor.
  Vector sizes_{1}, by_predictors_;
};

}  // namespace gannet::scr
