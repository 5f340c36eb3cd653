#pragma once

#include <vector>

#include "scr/cell_reader.hpp"
#include "scr/integrator.hpp"

namespace gannet::scr {

// An integrator that takes one point at a time, and reads its linear predictors. They come as the
// parameters' `constants`, which are empty at an impossible point. terms/predictors.hpp sets them.
class PointIntegrator : public Integrator, public CellReader {
 public:
  explicit PointIntegrator(const Layout& layout) : layout_(layout) {}

  Index capacity() const final { return 1; }

  std::vector<Integrals> integrate(const std::vector<Parameters>& batch) final {
    point_ = batch.at(0);
    if (!point_.constants.empty()) return {integrate_point()};
    const LayoutArrays<Owned>& arrays = layout_.arrays;
    return {{Vector(arrays.histories.size()), Vector(arrays.totals.size(), 1),
             Vector(arrays.regions.size(), 1)}};
  }

  std::vector<Gradient> differentiate(const std::vector<Adjoints>& batch) final {
    Gradient gradient{std::vector<SetGradient>(point_.sets.size()),
                      Vector(point_.surface.size()),
                      Vector(point_.constants.size()),
                      {},
                      {}};
    if (!point_.constants.empty()) differentiate_point(batch.at(0), gradient);
    return {gradient};
  }

 protected:
  const Layout& layout() const { return layout_; }
  const Parameters& point() const { return point_; }
  double predictor(Range run, Index i) const { return point_.constants[run.begin + i]; }

 private:
  virtual Integrals integrate_point() = 0;

  // Adds to `gradient`, which starts at zero.
  virtual void differentiate_point(const Adjoints& adjoints, Gradient& gradient) = 0;

  const Layout& layout_;
  Parameters point_;
};

// The cells of a region's tiles, with their padding.
inline Range cells_of(const Region& region) {
  return {region.tiles.begin * kTileCells, region.tiles.end * kTileCells};
}

}  // namespace gannet::scr
