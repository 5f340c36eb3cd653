#include "scr/model.hpp"

#include <algorithm>
#include <numeric>

#include "compute/require.hpp"
#include "compute/special.hpp"
#include "scr/program.hpp"

namespace gannet::scr {
namespace {

void validate_population(const Model& model, const Population& population, const Stratum& stratum) {
  const Index classes = model.classes;
  const Index cohorts = size_of(stratum.totals) / classes;
  require(cohorts > 0 && std::isfinite(population.log_cell_area), "a session");
  Index histories = 0;
  for (const Animal& animal : population.animals) {
    require(in_range(animal.cohort, cohorts) && in_range(animal.known_class + 1, classes + 1),
            "an animal");
    histories += animal.known_class < 0 ? classes : 1;
  }
  const Index further = size_of(stratum.exposures) - histories;
  require(model.marks ? further >= 0 : further == 0, "number of histories");
}

void validate_movement(const MovementDesign& movement, Index cells, Index intervals) {
  if (movement.kind == MovementKind::kStatic) return require(movement.durations.empty(), "moves");
  require(movement.radius >= 0 && all_finite(movement.habitat) && all_finite(movement.durations) &&
              (movement.habitat.empty() || size_of(movement.habitat) == cells) &&
              size_of(movement.moves) == intervals,
          "movement");
  for (const Index move : movement.moves) {
    require(in_range(move, size_of(movement.durations)) && movement.durations[move] > 0, "moves");
  }
}

void validate_open(const Model& model, const OpenDesign& design) {
  validate(model.survey);
  const Stratum& stratum = model.survey.strata[0];
  const std::vector<Animal>& animals = model.populations[0].animals;
  const Index cohorts = size_of(stratum.totals) / design.primaries() / model.classes;
  require(model.survey.strata.size() == 1 && model.capped_sites.empty() && cohorts > 0 &&
              cohorts * design.primaries() * model.classes == size_of(stratum.totals) &&
              design.records.size() == stratum.exposures.size(),
          "primaries");
  require(model.count_model == CountModel::kConditional ||
              (model.count_model == CountModel::kPoisson && cohorts == 1 && design.recruits()),
          "the model for the count");
  validate_intervals(design.intervals);
  std::vector<bool> has_record(animals.size());
  for (const Record& record : design.records) {
    require(in_range(record.animal, size_of(animals)) &&
                in_range(record.animal_class, model.classes) &&
                in_range(record.primary, design.primaries()),
            "records");
    const Index known = animals[record.animal].known_class;
    if (known < 0 || known == record.animal_class) has_record[record.animal] = true;
  }
  for (Index i = 0; i < size_of(animals); ++i) {
    require(has_record[i] && in_range(animals[i].cohort, cohorts), "an animal");
  }
  for (const Index animal : design.removed) require(in_range(animal, size_of(animals)), "losses");
  validate_movement(design.movement, size_of(stratum.cell_x),
                    cohorts * model.classes * size_of(design.intervals));
}

void validate_distances(const Model& model) {
  const std::vector<Stratum>& strata = model.survey.strata;
  const std::size_t tables = model.survey.tabled_distances ? strata.size() : 0;
  require(model.distances.size() + model.paths.size() == tables &&
              (model.distances.empty() || model.paths.empty()),
          "distances");
  for (Index s = 0; s < size_of(model.paths); ++s) {
    const PathGraph& graph = model.paths[s];
    validate(graph);
    require(graph.covariates.rows() == size_of(strata[s].cell_x) &&
                graph.sites == size_of(strata[s].site_x) &&
                graph.covariates.columns() == model.paths[0].covariates.columns(),
            "paths");
  }
}

void validate_counts(const Model& model) {
  if (!model.survey.is_dispersed) return require(model.count_tallies.empty(), "counts");
  require(!model.open && model.capped_sites.empty(), "negative binomial counts");
  for (const Stratum& stratum : model.survey.strata) {
    require(stratum.captures.empty(), "negative binomial counts");
    for (const DetectionRow& row : stratum.detections) {
      require(row.saturation == 0, "negative binomial counts");
    }
  }
  for (const CountTally& tally : model.count_tallies) {
    require(tally.count >= 0 && tally.effort > 0 && tally.records >= 0 &&
                std::isfinite(tally.count + tally.effort + tally.records),
            "counts");
  }
}

void validate_effects(const Model& model) {
  const AnimalEffects& effects = model.effects;
  if (!effects.any() && !model.signals) return;
  require(!model.open && !model.marks && model.capped_sites.empty() &&
              effects.node_spacing >= 0.01 && effects.node_spacing <= 2 && effects.draws >= 64 &&
              effects.draws <= 65536,
          "the animals' effects");
  const bool is_plain = !model.survey.is_dispersed && model.function.detector.dimensions == 0;
  require(is_plain || !effects.has_field(), "the animals' fields");
  require(!model.signals || (is_plain && !effects.any() && !model.survey.tabled_distances &&
                             std::isfinite(model.signals->threshold)),
          "signals");
}

}  // namespace

PredictorRuns predictor_runs(const Model& model) {
  Index next = 0;
  const auto take = [&](Index count) { return Range{next, next += count}; };
  const Index strata = size_of(model.survey.strata);
  const Index sets = model.survey.set_count;
  const Index primaries = model.open ? model.open->primaries() : 0;
  const Index intervals =
      model.open ? size_of(model.survey.strata[0].totals) / primaries * (primaries - 1) : 0;
  return {take(strata),
          take(model.survey.surface_count),
          take(sets),
          take(sets),
          take(sets),
          take(strata * model.classes),
          take(model.paths.empty() ? 0 : model.paths[0].covariates.columns()),
          take(model.effects.any() ? Index{kEffectPredictors} : 0),
          take(intervals),
          take(intervals),
          take(primaries),
          take(model.open ? kMoveParameters * size_of(model.open->movement.durations) : 0),
          take(model.survey.is_dispersed ? 1 : 0),
          take(model.marks && !model.marks->identified_sets.empty() ? strata : 0),
          take(model.marks ? model.marks->selection_count : 0)};
}

Vector linear_predictors(const Model& model, const Vector& coefficients) {
  require(size_of(coefficients) == model.coefficient_count, "number of coefficients");
  Vector predictors = model.offsets;
  for (const DesignEntry& entry : model.design) {
    predictors[entry.predictor] += entry.value * coefficients[entry.coefficient];
  }
  return predictors;
}

Index animal_count(const Model& model) {
  Index count = 0;
  for (const Population& population : model.populations) count += size_of(population.animals);
  return count;
}

Vector log_softmax(Vector predictors) {
  const double log_total =
      std::accumulate(predictors.begin(), predictors.end(), -kInfinity, log_add);
  for (double& value : predictors) value -= log_total;
  return predictors;
}

void validate_intervals(const Vector& intervals) {
  require(!intervals.empty(), "intervals");
  for (const double length : intervals) require(length > 0 && length < 1e100, "intervals");
}

void validate(const Model& model) {
  const Index strata = size_of(model.survey.strata);
  require(size_of(model.populations) == strata && model.classes > 0, "number of sessions");
  if (model.open) validate_open(model, *model.open);
  for (Index s = 0; s < strata && !model.open; ++s) {
    validate_population(model, model.populations[s], model.survey.strata[s]);
  }
  validate_distances(model);
  validate_counts(model);
  validate_effects(model);
  if (model.marks) validate_marks(model, *model.marks);
  require(size_of(model.offsets) == predictor_runs(model).selection.end &&
              all_finite(model.offsets) && std::isfinite(model.constant),
          "fixed values");
  for (const DesignEntry& entry : model.design) {
    require(in_range(entry.predictor, size_of(model.offsets)) &&
                in_range(entry.coefficient, model.coefficient_count) && std::isfinite(entry.value),
            "design");
  }
  require(model.capped_sites.empty() || size_of(model.capped_sites) == model.survey.set_count,
          "capped detectors");
  for (const CappedSite& capped : model.capped_sites) {
    require(in_range(capped.stratum, strata), "capped detectors");
  }
  require(model.tolerance >= 0 && model.tolerance <= 1, "tolerance");
}

}  // namespace gannet::scr
