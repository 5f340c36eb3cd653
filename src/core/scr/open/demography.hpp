#pragma once
// One variant's survival and entry, from their linear predictors by interval.

#include "scr/open/design.hpp"

namespace gannet::scr {

struct DemographySlopes {
  Vector survival, recruitment;
};

class Demography {
 public:
  Demography(const OpenDesign& design, Vector survival, Vector recruitment);

  double log_survival(Index interval) const { return log_survivals_[interval]; }

  // By primary, the chance of being first present.
  const Vector& entries() const { return entries_; }

  // From derivatives by each log survival and each entry, to those by the predictors.
  DemographySlopes pull_back(Vector by_log_survival, const Vector& by_entry) const;

 private:
  double log_growth(Index interval) const;

  const OpenDesign& design_;
  Vector survival_, recruitment_;
  Vector log_survivals_, entries_;
  Vector sizes_;  // with a rate of recruitment, presences by primary
};

}  // namespace gannet::scr
