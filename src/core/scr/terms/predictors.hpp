#pragma once
// Hands a PointIntegrator the linear predictors, and takes back their derivatives.

#include <utility>

#include "scr/effects/nodes.hpp"
#include "scr/mesh_term.hpp"
#include "scr/signals/integrator.hpp"

namespace gannet::scr {

class PassPredictors final : public Submodel {
 public:
  explicit PassPredictors(const Model& model) : model_(model), runs_(predictor_runs(model)) {}

  void forward(MeshBatch& batch) override {
    for (Index member = 0; member < batch.size(); ++member) {
      const Vector& predictors = batch.predictors[member];
      // A signal's parameters are not those of a hazard, whose limits do not apply.
      batch.possible[member] =
          model_.signals ? signals::are_workable(model_, predictors)
                         : batch.possible[member] && effects::are_workable(runs_, predictors);
      if (batch.possible[member]) batch.parameters[member].constants = predictors;
    }
  }

  void reverse(MeshBatch& batch) override {
    for (Index member = 0; member < batch.size(); ++member) {
      if (!batch.possible[member]) continue;
      Vector& gradient = batch.predictor_gradients[member];
      gradient = add_scaled(std::move(gradient), 1, batch.gradients[member].constants);
    }
  }

 private:
  const Model& model_;
  PredictorRuns runs_;
};

}  // namespace gannet::scr
