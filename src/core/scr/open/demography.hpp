#pragma once

#include "scr/model.hpp"

namespace gannet::scr {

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

  // Takes the derivatives by each entry, and in `by_survival` those by each log survival. Sets
  // those by the predictors.
  void reverse(const Vector& by_entry, HostView<double> by_survival,
               HostView<double> by_recruitment) const;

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
