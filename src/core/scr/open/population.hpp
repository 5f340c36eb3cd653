#pragma once

#include <utility>

#include "scr/mesh_term.hpp"
#include "scr/open/forward_algorithm.hpp"

namespace gannet::scr {

// The capture histories of an open population, and their number: the spatial Jolly-Seber model, or
// without recruitment the Cormack-Jolly-Seber.
class OpenTerm final : public MeshTerm {
 public:
  OpenTerm(const Model& model, OpenLayout plan, const Backend& backend, Monitor& monitor)
      : MeshTerm(model, std::exchange(plan.layout, {}), backend, monitor), plan_(std::move(plan)) {}

  const OpenLayout& plan() const { return plan_; }

 private:
  void combine(const Vector& predictors, const Integrals& integrals, MeshValue& out) const override;

  OpenLayout plan_;
};

// An OpenTerm, with its submodels of demography and movement.
std::unique_ptr<MeshTerm> make_open_term(const Model& model, const Backend& backend,
                                         Monitor& monitor);

}  // namespace gannet::scr
