#pragma once
// A capture-recapture model, flattened: no formulas, only numbers.

#include <optional>
#include <vector>

#include "scr/detection.hpp"
#include "scr/least_cost.hpp"
#include "scr/marks.hpp"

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

// The distribution of the number of animals seen.
enum class CountModel {
  kConditional,  // none: the likelihood is conditional on it
  kRelative,     // multinomial between strata
  kPoisson,
  kPoissonAsSecr  // takes the harmonic mean probability of detection of the animals seen
};

// The linear predictors, one run after another.
struct PredictorRuns {
  Range density;  // by stratum, log density where the surface is zero
  Range surface;
  Range intercept, sigma, shape;  // by set
  Range mixture;                  // by stratum and, within it, by class
  Range resistance;
  Range effects;                // those of EffectPredictor, if the animals have any
  Range survival, recruitment;  // by variant and, within it, by interval
  Range extra_hazards;          // by primary; see open/forward_algorithm.hpp
  Range movement;               // two for each move
  Range size;                   // one, for negative binomial counts
  Range identification;         // by stratum, the logit of the chance that a mark is read
  Range selection;              // of resources
};

struct DesignEntry {
  Index predictor, coefficient;
  double value;
};

struct CappedSite {
  Index stratum, site;
};

// So many `records` have this count, of one animal at one detector on one occasion, and this
// effort.
struct CountTally {
  double count, effort, records;
};

// How the animals of a closed population differ at random. See effects/.
struct AnimalEffects {
  bool on_intercept = false, on_sigma = false;
  double node_spacing = 1;  // of their quadrature, in SDs
  Index covariance = -1;    // of a Gaussian field, among spatial::covariances()
  Index draws = 64;         // of that field

  bool has_field() const { return covariance >= 0; }
  bool any() const { return on_intercept || on_sigma || has_field(); }
};

// Each is a log.
enum EffectPredictor : Index { kInterceptSd, kSigmaSd, kFieldSd, kFieldRange, kEffectPredictors };

// An acoustic survey. See signals/.
struct SignalDesign {
  double threshold = 0;
  bool is_spherical = false;
};

// kNone is the Cormack-Jolly-Seber model, which conditions on each animal's first primary.
enum class Recruitment { kNone, kEntry, kPerCapita, kGrowth };

enum class MovementKind { kStatic, kNormal, kExponential, kStudent, kDiffusion };

struct MovementDesign {
  MovementKind kind = MovementKind::kStatic;
  double radius = 0;  // of a kernel
  Vector habitat;     // by cell, the covariate that a diffusion drifts up; empty for no drift
  Vector durations;   // by move
  std::vector<Index> moves;  // by variant and, within it, by interval
};

// An animal's capture history in one class, and within one primary. Where it was not seen it needs
// one only if a learned response has changed its hazard.
struct Record {
  Index animal, animal_class, primary;
};

// An open model's survey has one stratum, whose histories are single records. Its total
// `variant * primaries + j` is the hazard in primary j, where a variant is `cohort * classes +
// class`.
struct OpenDesign {
  Recruitment recruitment = Recruitment::kEntry;
  Vector intervals;
  std::vector<Record> records;  // by history
  std::vector<Index> removed;   // the animals that were not released when last seen
  MovementDesign movement;

  Index primaries() const { return size_of(intervals) + 1; }
  bool recruits() const { return recruitment != Recruitment::kNone; }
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

  std::vector<CappedSite> capped_sites;   // by set, for capped detectors
  std::vector<CountTally> count_tallies;  // for negative binomial counts

  // By stratum, when distances are tabled: either the table, or paths with a fitted resistance.
  std::vector<Matrix> distances;
  std::vector<PathGraph> paths;

  AnimalEffects effects;
  std::optional<SignalDesign> signals;
  std::optional<OpenDesign> open;
  std::optional<MarksDesign> marks;  // collars and sightings

  double tolerance = 1e-8;  // the most that skipping far pairs may change a term
};

PredictorRuns predictor_runs(const Model& model);
Vector linear_predictors(const Model& model, const Vector& coefficients);
Index animal_count(const Model& model);

inline Vector slice(const Vector& values, Index first, Index count) {
  return {values.begin() + first, values.begin() + first + count};
}

// The log probabilities of the classes, from their predictors.
Vector log_softmax(Vector predictors);

// Throws std::invalid_argument unless the parts agree. lay_out() checks the survey itself.
void validate(const Model& model);
void validate_intervals(const Vector& intervals);

}  // namespace gannet::scr
