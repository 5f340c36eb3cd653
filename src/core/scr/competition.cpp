#include "scr/competition.hpp"

#include <algorithm>
#include <cmath>

namespace gannet::scr {
namespace {

Survey competition_survey(const Model& model) {
  Survey survey{{}, model.survey.set_count, model.survey.surface_count, false};
  for (const Stratum& original : model.survey.strata) {
    Stratum& stratum = survey.strata.emplace_back();
    stratum.cell_x = original.cell_x;
    stratum.cell_y = original.cell_y;
    stratum.surface = original.surface;
    stratum.site_x = original.site_x;
    stratum.site_y = original.site_y;
    stratum.sum_count = 1;
  }
  for (Index set = 0; set < survey.set_count; ++set) {
    Stratum& stratum = survey.strata[model.capped_sites[set].stratum];
    stratum.detections.push_back(
        {size_of(stratum.exposures), model.capped_sites[set].site, set, 1, 0});
    stratum.exposures.push_back(0);
  }
  return survey;
}

}  // namespace

// Only what is below rounding error is skipped here, so it needs no share of the tolerance.
Competition::Competition(const Model& model, const Backend& backend, Monitor& monitor)
    : model_(model),
      layout_(lay_out(competition_survey(model), model.tolerance > 0 ? 1e-16 : 0)),
      integrator_(make_integrator(layout_, model.function.shape, backend, monitor)) {
  std::vector<Index> taken(model.survey.strata.size());
  for (const CappedSite& capped : model.capped_sites) {
    histories_.push_back(layout_.merged[capped.stratum][taken[capped.stratum]++]);
  }
}

void Competition::apply(std::vector<Parameters>& batch, const std::vector<Vector>& predictors,
                        std::vector<bool>& possible) {
  const std::vector<Integrals> integrals = integrator_->integrate(batch);
  const Range densities = predictor_runs(model_).density;
  hazards_.assign(batch.size(), Vector(histories_.size()));
  for (Index member = 0; member < size_of(batch); ++member) {
    for (Index set = 0; set < size_of(histories_); ++set) {
      const Index stratum = model_.capped_sites[set].stratum;
      const double log_hazard = integrals[member].log_sums[histories_[set]] +
                                predictors[member][densities.begin + stratum] +
                                model_.populations[stratum].log_cell_area;
      const double hazard = hazards_[member][set] = std::max(std::exp(log_hazard), 1e-100);
      if (!cap_set(batch[member].sets[set], -std::expm1(-hazard) / hazard))
        possible[member] = false;
    }
  }
}

void Competition::differentiate(std::vector<Slopes>& slopes,
                                std::vector<Vector>& predictor_slopes) {
  const Range densities = predictor_runs(model_).density;
  std::vector<Seeds> seeds(slopes.size(), {Vector(histories_.size()), {}});
  for (Index member = 0; member < size_of(slopes); ++member) {
    for (Index set = 0; set < size_of(histories_); ++set) {
      const double hazard = hazards_[member][set];
      const double seed = slopes[member].sets[set].cap * (hazard / std::expm1(hazard) - 1);
      seeds[member].log_sums[histories_[set]] = seed;
      predictor_slopes[member][densities.begin + model_.capped_sites[set].stratum] += seed;
    }
  }
  const std::vector<Slopes> more = integrator_->differentiate(seeds);
  for (Index member = 0; member < size_of(slopes); ++member) {
    for (Index set = 0; set < size_of(histories_); ++set) {
      slopes[member].sets[set] += more[member].sets[set];
    }
    slopes[member].surface = add_scaled(slopes[member].surface, 1, more[member].surface);
  }
}

}  // namespace gannet::scr
