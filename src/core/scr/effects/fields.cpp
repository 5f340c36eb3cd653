#include "scr/effects/fields.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/require.hpp"
#include "compute/threads.hpp"
#include "scr/effects/stratum.hpp"
#include "spatial/process.hpp"

namespace gannet::scr::effects {
namespace {

const auto kRead = [](const auto& values) { return view_of(values); };

// The windows' estimates of what they leave out are 10 to 40 times too high.
constexpr double kAllowanceFactor = 2;

FieldSetting make_setting(const Model& model, const Layout& layout, const Backend& backend) {
  const AnimalEffects& effects = model.effects;
  require(in_range(effects.covariance, spatial::covariances().size()) &&
              effects.draws % kNormalsBlock == 0,
          "the animals' fields");
  Index columns = 8 * kNormalsBlock;
  for (const Stratum& stratum : model.survey.strata) {
    columns = std::max(columns, divide_up(size_of(stratum.site_x), kNormalsBlock) * kNormalsBlock);
  }
  check_memory(8 * columns * effects.draws, backend);
  const Kernels kernels = kernels_for(backend.instruction_set, model.function.shape);
  return {layout,
          model.function.shape,
          kernels,
          make_draw_sums(kernels, backend),
          effects.covariance,
          balanced_normals(effects.draws, columns, kNormalsBlock),
          kAllowanceFactor * model.tolerance / static_cast<double>(animal_count(model) + 1),
          backend.on_device ? 1 : usable_threads(backend.threads),
          {convert_layout<HostArgs::ReadView>(layout.arrays, kRead), {}, {}},
          {},
          1,
          1};
}

class FieldIntegrator final : public EffectsIntegrator {
 public:
  FieldIntegrator(const Model& model, const Layout& layout, const Backend& backend,
                  Monitor& monitor)
      : EffectsIntegrator(layout),
        run_(predictor_runs(model).effects),
        setting_(make_setting(model, layout, backend)),
        monitor_(monitor) {
    strata_.reserve(layout.arrays.regions.size());
    for (Index s = 0; s < size_of(layout.arrays.regions); ++s) {
      // The cell area is in hectares.
      strata_.emplace_back(setting_, s, 100 * std::exp(model.populations[s].log_cell_area / 2),
                           backend);
    }
  }

  void set_distances(DistanceArrays<Owned> distances) override {
    distances_ = std::move(distances);
    setting_.args.distances = convert_distances<HostArgs::ReadView>(distances_, kRead);
  }

  HostView<double> log_weights() const override { return view_of(setting_.log_weights); }

  Tiles centre_posterior(Index history) const override {
    return strata_[layout().arrays.histories[history].region].centre_posterior(history);
  }

  void seen_by_cell(Index total, Index tile, HostView<double> seen) const override {
    strata_[layout().arrays.totals[total].region].seen_by_cell(total, tile, seen);
  }

  std::vector<Vector> space_use() const override {
    std::vector<Vector> uses(layout().arrays.histories.size());
    for (Index first = 0; first < size_of(uses); first += 16) {
      monitor_.poll();
      parallel_for(std::min<Index>(16, size_of(uses) - first), setting_.threads, 1, [&](Index i) {
        const Index h = first + i;
        uses[h] = strata_[layout().arrays.histories[h].region].space_use(point(), h);
      });
    }
    return uses;
  }

 private:
  Integrals integrate_point() override {
    const LayoutArrays<Owned>& arrays = layout().arrays;
    setting_.variance = std::exp(2 * predictor(run_, kFieldSd));
    setting_.range = std::exp(predictor(run_, kFieldRange));
    Vector& logs = setting_.log_weights;
    logs.assign(arrays.cell_padding.begin(), arrays.cell_padding.end());
    for (Index i = 0; i < size_of(arrays.surface); ++i) {
      logs[i % size_of(logs)] += arrays.surface[i] * point().surface[i / size_of(logs)];
    }
    Integrals out{Vector(arrays.histories.size()), Vector(arrays.totals.size()), {}};
    for (FieldStratum& stratum : strata_) stratum.integrate(point(), monitor_, out);
    return out;
  }

  void differentiate_point(const Adjoints& adjoints, Gradient& gradient) override {
    const Index cells = size_of(setting_.log_weights);
    FieldAdjoints by{0, 0, Vector(cells)};
    for (FieldStratum& stratum : strata_) {
      stratum.differentiate(point(), adjoints, monitor_, by, gradient.sets);
    }
    gradient.constants[run_.begin + kFieldSd] = by.sd;
    gradient.constants[run_.begin + kFieldRange] = by.range;
    const Owned<double>& surface = layout().arrays.surface;
    for (Index i = 0; i < size_of(surface); ++i) {
      gradient.surface[i / cells] += surface[i] * by.log_weights[i % cells];
    }
  }

  Range run_;
  mutable FieldSetting setting_;  // a CellReader's view of the weights is not const
  Monitor& monitor_;
  DistanceArrays<Owned> distances_;
  std::vector<FieldStratum> strata_;
};

}  // namespace

std::unique_ptr<Integrator> make_field_integrator(const Model& model, const Layout& layout,
                                                  const Backend& backend, Monitor& monitor) {
  return std::make_unique<FieldIntegrator>(model, layout, backend, monitor);
}

}  // namespace gannet::scr::effects
