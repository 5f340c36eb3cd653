#pragma once
// A capture-recapture model, flattened: no formulas, only numbers.

#include <optional>
#include <vector>

#include "scr/detection.hpp"
#include "scr/least_cost.hpp"
#include "scr/open/design.hpp"
#include "scr/survey.hpp"

namespace gannet::scr {

// Each animal has one history for each class that it may be in, in order. Animals of one cohort
// have the same detection parameters until first seen; total `cohort * classes + class` is theirs.
struct Animal {
  Index cohort = 0;
  Index known_class = -1;
};

struct Population {
  double log_cell_area = 0;
  std::vector<Animal> animals;
};

enum class CountModel {
  kConditional,  // none
  kRelative,     // multinomial between strata
  kPoisson,
  kPoissonAsSecr  // takes the harmonic mean chance of detection of the animals seen
};

// The linear predictors, one run after another.
struct PredictorRuns {
  Range density;  // by stratum, log density where the surface is zero
  Range surface;
  Range intercept, sigma, shape;  // by set
  Range mixture;                  // by stratum and, within it, by class
  Range resistance;
  Range survival, recruitment;  // by variant and, within it, by interval
  Range marks;                  // by primary; see open/recursion.hpp
  Range movement;               // two for each move
};

struct DesignEntry {
  Index predictor, coefficient;
  double value;
};

struct CappedSite {
  Index stratum, site;
};

struct Model {
  Survey survey;
  std::vector<Population> populations;  // by stratum
  DetectionFunction function;
  CountModel count_model = CountModel::kPoisson;
  Index classes = 1;
  double constant = 0;  // of the log-likelihood

  // predictors = offsets + design * coefficients
  Index coefficient_count = 0;
  Vector offsets;
  std::vector<DesignEntry> design;

  std::vector<CappedSite> capped_sites;  // by set, for capped detectors

  // By stratum, when distances are tabled: either the table, or paths with a fitted resistance.
  std::vector<Matrix> distances;
  std::vector<PathGraph> paths;

  std::optional<OpenDesign> open;

  double tolerance = 1e-8;  // the most that skipping far pairs may change the log-likelihood
};

PredictorRuns predictor_runs(const Model& model);
Vector linear_predictors(const Model& model, const Vector& coefficients);

// Throws std::invalid_argument unless the parts agree. lay_out() checks the survey itself.
void validate(const Model& model);

}  // namespace gannet::scr
