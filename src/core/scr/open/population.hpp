#pragma once

#include <optional>

#include "scr/assembly.hpp"
#include "scr/open/demography.hpp"
#include "scr/open/movement.hpp"
#include "scr/open/recursion.hpp"

namespace gannet::scr {

// What an open model adds to the likelihood: its program's inputs, and the assembly of its paths.
//
// An Assembly's `expected` and `unseen` are then of the superpopulation, or empty without
// recruitment.
class OpenPopulation {
 public:
  // The model and its design must outlive this.
  OpenPopulation(const Model& model, const OpenDesign& design, const Backend& backend);

  Layout take_layout() { return std::move(plan_.layout); }
  const OpenLayout& plan() const { return plan_; }

  // False, with harmless values, if the predictors are too extreme to work with.
  bool set_inputs(const Vector& predictors, bool with_slopes, Parameters& parameters) const;

  Assembly assemble(const Vector& predictors, const Integrals& integrals) const;

  // Completes an Assembly's predictor slopes, in which survival is still on the log scale.
  void pull_back(const Vector& predictors, const Slopes& slopes, Vector& by_predictor) const;

 private:
  std::vector<Demography> demographies(const Vector& predictors) const;

  const Model& model_;
  const OpenDesign& design_;
  PredictorRuns runs_;
  Index intervals_, variants_;
  ConstantPlaces places_;
  std::optional<Movement> movement_;
  OpenLayout plan_;
};

}  // namespace gannet::scr
