#pragma once
// Where an animal spends its time: the hazard that a detector would have in each cell, averaged
// over its centre and its random effects.

#include <functional>
#include <vector>

#include "scr/effects/kernels.hpp"
#include "scr/point_integrator.hpp"

namespace gannet::scr::effects {

// The integrator of a model whose animals differ at random.
class EffectsIntegrator : public PointIntegrator {
 public:
  using PointIntegrator::PointIntegrator;

  // By history, a value for each cell of its stratum's tiles. Only on the CPU.
  virtual std::vector<Vector> space_use() const = 0;
};

// A posterior of an animal's centre and field.
struct Whereabouts {
  std::vector<Index> cells;
  Matrix shares;  // draws by those cells

  // For a tile, its cells by the draws: the field's mean multiplier. Empty without a field.
  std::function<Matrix(Index)> multipliers;
};

// The hazard has the parameters of the history's first detection, and distances are straight.
Vector use_of(const Layout& layout, const Kernels& kernels, ShapeKind shape,
              const Parameters& parameters, Index history, const Whereabouts& whereabouts);

// A centre with less of the posterior than this is left out of a map.
constexpr double kLeastMappedShare = 1e-6;

}  // namespace gannet::scr::effects
