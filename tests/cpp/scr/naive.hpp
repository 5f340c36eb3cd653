#pragma once

#include <map>
#include <utility>

#include "scr/model.hpp"

namespace gannet::test {

// The logarithm of a sum, from those of its terms.
double log_sum_of(const Vector& logs);

// log f(distance). The cumulative gamma is written out for a shape of 2.5 only.
double log_falloff(scr::ShapeKind kind, double sigma, double shape, double distance);

// One stratum of a model by its definition: every cell and detector, with libm, skipping nothing.
class NaiveStratum {
 public:
  NaiveStratum(const scr::Model& model, Index stratum, const Vector& point);

  // By animal and cell, log(weight * class share * probability), summed over its classes.
  std::vector<Vector> animal_logs();

  // The log probability of the histories, given that their animals were seen.
  double conditional_value();

  double abundance() const;
  double expected_seen();
  double harmonic_expected_seen();

 private:
  const Vector& log_hazards(Index site, Index set);
  Vector hazard_sum(Index sum);
  Vector history_logs(Index history);
  double share(Index c) const;
  double seen(scr::Animal animal);

  const scr::Model& model_;
  Index number_;
  const scr::Stratum& stratum_;
  const std::vector<scr::Animal>& animals_;
  scr::PredictorRuns runs_;
  Vector predictors_;
  Vector expected_;                                        // animals, by cell
  std::map<std::pair<Index, Index>, Vector> log_hazards_;  // by site and set, then by cell
  std::map<Index, Vector> fields_;
};

double naive_log_likelihood(const scr::Model& model, const Vector& point);

}  // namespace gannet::test
