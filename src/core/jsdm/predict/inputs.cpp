#include "jsdm/predict/inputs.hpp"

#include "compute/require.hpp"

namespace gannet::jsdm::predict {

void validate(const Inputs& inputs) {
  require(inputs.draws > 0 && inputs.draws <= inputs.stride && inputs.stride % kLanes == 0,
          "draws");
  require(inputs.x.size() == inputs.rows * inputs.covariates, "covariates");
  const Index offsets = inputs.offset.size();
  require(offsets == 0 || offsets == inputs.rows || offsets == inputs.rows * inputs.species,
          "offset");
  const Index each = inputs.stride * inputs.species;
  require(inputs.family.size() == inputs.species, "families");
  require(inputs.trials.size() == 0 || inputs.trials.size() == inputs.rows * inputs.species,
          "trials");
  for (Index cell = 0; cell < inputs.trials.size(); ++cell)
    require(inputs.trials[cell] >= 0 && inputs.trials[cell] <= kMostTrials, "trials");
  require(inputs.beta.size() == each * inputs.covariates, "beta");
  require(inputs.variance.size() == each && inputs.size.size() == each, "variances and sizes");
  require(inputs.threshold_count <= kMostThresholds &&
              inputs.thresholds.size() == each * inputs.threshold_count,
          "thresholds");
  const Visits& visits = inputs.visits;
  require(visits.count <= kMostVisits && visits.covariates <= kMostVisitCovariates &&
              visits.y.size() == inputs.rows * inputs.species * visits.count &&
              visits.design.size() == inputs.rows * visits.count * visits.covariates &&
              visits.alpha.size() == each * visits.covariates,
          "visits");
  require(inputs.amounts.size() <= inputs.species, "hurdles");
  for (Index j = 0; j < inputs.amounts.size(); ++j)
    require(in_range(inputs.amounts[j] + 1, inputs.species + 1), "hurdles");
  for (Index r = 0; r < inputs.levels.size(); ++r) {
    const Level& level = inputs.levels[r];
    const Index width = inputs.stride * level.factors;
    require(level.factors >= 0 && level.loadings.size() == width * inputs.species, "loadings");
    require(level.mean.size() == width * level.units, "factor scores");
    require(level.variance.size() == 0 || level.variance.size() == level.mean.size(),
            "the factors' variances");
    require(level.unit.size() == inputs.rows, "the rows' units");
    for (Index row = 0; row < inputs.rows; ++row) {
      require(in_range(level.unit[row], level.units), "a row's unit");
    }
  }
}

}  // namespace gannet::jsdm::predict
