#include "scr/model.hpp"

#include "compute/require.hpp"

namespace gannet::scr {
namespace {

void validate_population(const Population& population, const Stratum& stratum, Index classes) {
  const Index cohorts = size_of(stratum.totals) / classes;
  require(cohorts > 0 && std::isfinite(population.log_cell_area), "a session");
  Index histories = 0;
  for (const Animal& animal : population.animals) {
    require(in_range(animal.cohort, cohorts) && in_range(animal.known_class + 1, classes + 1),
            "an animal");
    histories += animal.known_class < 0 ? classes : 1;
  }
  require(histories == size_of(stratum.exposures), "number of histories");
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

}  // namespace

PredictorRuns predictor_runs(const Model& model) {
  Index next = 0;
  const auto take = [&](Index count) { return Range{next, next += count}; };
  const Index strata = size_of(model.survey.strata);
  const Index sets = model.survey.set_count;
  return {take(strata),
          take(model.survey.surface_count),
          take(sets),
          take(sets),
          take(sets),
          take(strata * model.classes),
          take(model.paths.empty() ? 0 : model.paths[0].covariates.columns())};
}

void validate(const Model& model) {
  const Index strata = size_of(model.survey.strata);
  require(size_of(model.populations) == strata && model.classes > 0, "number of sessions");
  for (Index s = 0; s < strata; ++s) {
    validate_population(model.populations[s], model.survey.strata[s], model.classes);
  }
  validate_distances(model);
  require(size_of(model.offsets) == predictor_runs(model).resistance.end &&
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
