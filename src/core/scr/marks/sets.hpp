#pragma once
// The sets of fixes and of identified sightings, which follow from those of detection.

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/special.hpp"
#include "scr/marks/fields.hpp"

namespace gannet::scr {

class MarkSets final : public Submodel {
 public:
  explicit MarkSets(const MeshTerm& term)
      : term_(term),
        design_(*term.model().marks),
        // The hazard of a searched polygon integrates to its intercept, as a density does to 1.
        fix_function_{term.model().function.shape, false, kPolygon} {}

  void forward(MeshBatch& batch) override {
    for (Index member = 0; member < batch.size(); ++member) {
      const Vector& predictors = batch.predictors[member];
      std::vector<DetectionSet>& sets = batch.parameters[member].sets;
      for (const Index set : design_.fix_sets) {
        const auto made = make_set(fix_function_, fix_predictors(predictors, set));
        if (made) sets[set] = *made;
        if (!made) batch.possible[member] = false;
      }
      for (const IdentifiedSet& own : design_.identified_sets) {
        const double logit = predictors[place_of(own)];
        if (logit < -200) batch.possible[member] = false;
        if (batch.possible[member]) thin(sets[own.set], -softplus(-logit));
      }
    }
  }

  void reverse(MeshBatch& batch) override {
    const PredictorRuns& runs = term_.runs();
    for (Index member = 0; member < batch.size(); ++member) {
      if (!batch.possible[member]) continue;
      const Vector& predictors = batch.predictors[member];
      std::vector<SetGradient>& sets = batch.gradients[member].sets;
      Vector& by = batch.predictor_gradients[member];
      for (const Index set : design_.fix_sets) {
        const SetPredictors own = set_predictor_gradient(
            fix_function_, fix_predictors(predictors, set), std::exchange(sets[set], {}));
        by[runs.intercept.begin + set] += own.intercept;
        by[runs.sigma.begin + set] += own.sigma;
        by[runs.shape.begin + set] += own.shape;
      }
      for (const IdentifiedSet& own : design_.identified_sets) {
        by[place_of(own)] += sets[own.set].intercept * logistic(-predictors[place_of(own)]);
      }
    }
  }

 private:
  Index place_of(const IdentifiedSet& own) const {
    return term_.runs().identification.begin + own.stratum;
  }

  // A selection field is measured from its floor, which the intercept makes up for.
  SetPredictors fix_predictors(const Vector& predictors, Index set) const {
    SetPredictors own = term_.set_predictors(predictors, set);
    if (design_.selection_count > 0) own.intercept -= std::log(kLeastAvailability);
    return own;
  }

  static void thin(DetectionSet& set, double log_share) {
    set.intercept *= std::exp(log_share);
    set.log_intercept += log_share;
    set.log_peak = set.conversions == 0 ? set.log_intercept : std::log(-std::log1p(-set.intercept));
  }

  const MeshTerm& term_;
  const MarksDesign& design_;
  DetectionFunction fix_function_;
};

}  // namespace gannet::scr
