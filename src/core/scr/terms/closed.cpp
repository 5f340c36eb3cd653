#include <algorithm>
#include <utility>

#include "scr/terms/closed_stratum.hpp"
#include "scr/terms/predictors.hpp"
#include "scr/terms/terms.hpp"

namespace gannet::scr {
namespace {

class ClosedTerm final : public MeshTerm {
 public:
  using MeshTerm::MeshTerm;

 private:
  void combine(const Vector& predictors, const Integrals& integrals,
               MeshValue& out) const override {
    out.value = model().constant;
    std::vector<ClosedStratum> strata;
    strata.reserve(model().populations.size());
    for (Index s = 0; s < size_of(model().populations); ++s) {
      const StratumPlaces places{s, layout().merged[s], layout().arrays.regions[s].totals.begin};
      strata.emplace_back(model(), runs(), places, predictors, integrals, out);
    }
    add_strata(model().count_model, strata, out);
  }
};

}  // namespace

std::unique_ptr<MeshTerm> make_closed_term(const Model& model, const Backend& backend,
                                           Monitor& monitor) {
  const double error = model.tolerance / 2 / static_cast<double>(animal_count(model) + 1);
  Layout layout = lay_out(model.survey, error);
  if (!model.signals && !model.effects.any()) {
    return std::make_unique<ClosedTerm>(model, std::move(layout), backend, monitor);
  }
  if (model.signals || model.effects.has_field()) {
    // These do not skip detectors by a reach, so there is none to check.
    std::fill(layout.history_sensitivities.begin(), layout.history_sensitivities.end(), 0);
    std::fill(layout.total_sensitivities.begin(), layout.total_sensitivities.end(), 0);
  }
  auto term = std::make_unique<ClosedTerm>(
      model, std::move(layout), backend, monitor,
      model.signals ? signals::make_signal_integrator : effects::make_effects_integrator);
  term->add(std::make_unique<PassPredictors>(model));
  return term;
}

}  // namespace gannet::scr
