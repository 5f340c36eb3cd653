#pragma once

#include <memory>
#include <vector>

#include "scr/integrator.hpp"
#include "scr/model.hpp"

namespace gannet::scr {

// A capped detector takes one animal at most, so each animal's chance there is its hazard times
// (1 - exp(-H)) / H, where H is the hazard of the whole population. H is the integral of a history
// with that one detection and no exposure, so the same kernels give it and its derivatives.
class Competition {
 public:
  Competition(const Model& model, const Backend& backend, Monitor& monitor);

  Integrator& integrator() { return *integrator_; }

  // Caps the sets of each member. Those for which that fails are marked as not possible.
  void apply(std::vector<Parameters>& batch, const std::vector<Vector>& predictors,
             std::vector<bool>& possible);

  // Adds what the caps last applied pass on to the slopes, and to those of the density predictors.
  void differentiate(std::vector<Slopes>& slopes, std::vector<Vector>& predictor_slopes);

 private:
  const Model& model_;
  Layout layout_;
  std::unique_ptr<Integrator> integrator_;
  std::vector<Index> histories_;  // by set
  std::vector<Vector> hazards_;   // H, by member and set
};

}  // namespace gannet::scr
