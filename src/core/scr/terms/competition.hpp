#pragma once
// A capped detector takes one animal at most, so an animal's probability of capture there is its
// hazard times (1 - exp(-H)) / H, where H is the hazard of the whole population. H is the integral
// of a history with that one detection and no exposure, so the same kernels give it.

#include <algorithm>
#include <cmath>

#include "scr/mesh_term.hpp"

namespace gannet::scr {

inline Survey competition_survey(const Model& model) {
  const Survey& given = model.survey;
  Survey survey{{}, given.set_count, given.surface_count, given.tabled_distances};
  for (const Stratum& stratum : given.strata) survey.strata.push_back(stratum.without_tables());
  for (Index set = 0; set < survey.set_count; ++set) {
    Stratum& stratum = survey.strata[model.capped_sites[set].stratum];
    stratum.detections.push_back(
        {size_of(stratum.exposures), model.capped_sites[set].site, set, 1, 0});
    stratum.exposures.push_back(0);
  }
  return survey;
}

class Competition final : public Submodel {
 public:
  // It skips only what is below rounding error, so it needs no share of the tolerance.
  Competition(const Model& model, const Backend& backend, Monitor& monitor)
      : model_(model),
        densities_(predictor_runs(model).density),
        layout_(lay_out(competition_survey(model), model.tolerance > 0 ? 1e-16 : 0)),
        integrator_(make_integrator(layout_, model.function.shape, backend, monitor)) {
    std::vector<Index> taken(model.survey.strata.size());
    for (const CappedSite& capped : model.capped_sites) {
      histories_.push_back(layout_.merged[capped.stratum][taken[capped.stratum]++]);
    }
  }

  Index capacity() const override { return integrator_->capacity(); }

  void set_distances(const DistanceArrays<Owned>& distances) override {
    integrator_->set_distances(distances);
  }

  void forward(MeshBatch& batch) override {
    const std::vector<Integrals> integrals = integrator_->integrate(batch.parameters);
    hazards_.assign(batch.size(), Vector(histories_.size()));
    for (Index member = 0; member < batch.size(); ++member) {
      for (Index set = 0; set < size_of(histories_); ++set) {
        const Index stratum = model_.capped_sites[set].stratum;
        const double log_hazard = integrals[member].log_sums[histories_[set]] +
                                  batch.predictors[member][densities_.begin + stratum] +
                                  model_.populations[stratum].log_cell_area;
        const double hazard = hazards_[member][set] = std::max(std::exp(log_hazard), 1e-100);
        if (!cap_set(batch.parameters[member].sets[set], -std::expm1(-hazard) / hazard)) {
          batch.possible[member] = false;
        }
      }
    }
  }

  void reverse(MeshBatch& batch) override {
    std::vector<Adjoints> adjoints(batch.size(), {Vector(histories_.size()), {}});
    for (Index member = 0; member < batch.size(); ++member) {
      for (Index set = 0; set < size_of(histories_); ++set) {
        const double hazard = hazards_[member][set];
        const double adjoint =
            batch.gradients[member].sets[set].cap * (hazard / std::expm1(hazard) - 1);
        adjoints[member].log_sums[histories_[set]] = adjoint;
        batch.predictor_gradients[member][densities_.begin + model_.capped_sites[set].stratum] +=
            adjoint;
      }
    }
    const std::vector<Gradient> more = integrator_->differentiate(adjoints);
    for (Index member = 0; member < batch.size(); ++member) {
      Gradient& gradient = batch.gradients[member];
      for (Index i = 0; i < size_of(gradient.sets); ++i) gradient.sets[i] += more[member].sets[i];
      gradient.surface = add_scaled(gradient.surface, 1, more[member].surface);
    }
  }

 private:
  const Model& model_;
  Range densities_;
  Layout layout_;
  std::unique_ptr<Integrator> integrator_;
  std::vector<Index> histories_;  // by set
  std::vector<Vector> hazards_;   // H, by member and set
};

}  // namespace gannet::scr
