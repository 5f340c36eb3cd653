#include "scr/signals/integrator.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "compute/require.hpp"
#include "compute/special.hpp"
#include "scr/point_integrator.hpp"
#include "scr/signals/sums.hpp"

namespace gannet::scr::signals {
namespace {

SignalSet set_of(const Model& model, const PredictorRuns& runs, const Vector& predictors,
                 Index set) {
  const double inverse_sd = std::exp(-predictors[runs.shape.begin + set]);
  return {(predictors[runs.intercept.begin + set] - model.signals->threshold) * inverse_sd,
          -std::exp(predictors[runs.sigma.begin + set]) * inverse_sd, inverse_sd};
}

SignalLayout lay_out_signals(const Model& model, const Layout& layout) {
  const LayoutArrays<Owned>& arrays = layout.arrays;
  SignalLayout out{{}, {}, 0, model.signals->is_spherical};
  std::map<std::pair<Index, Index>, Index> numbers;  // by the site's place in a table, and set
  const auto key_of = [&](const Site& site, Index set, Index region) {
    return std::pair{site.table + arrays.regions[region].blocks.begin * kBlockCells, set};
  };
  for (const Source& source : arrays.sources) {
    const Range cells = cells_of(arrays.regions[source.region]);
    numbers[key_of(source.site, source.set, source.region)] = size_of(out.places);
    out.places.push_back(out.table_size - cells.begin);
    out.table_size += cells.size();
  }
  for (const CaptureHistory& history : arrays.histories) {
    require(history.sums.size() == 1 && arrays.sums[history.sums.begin].own.size() == 0, "calls");
    for (Index i = history.detections.begin; i < history.detections.end; ++i) {
      const Detection& detection = arrays.detections[i];
      const auto found = numbers.find(key_of(detection.site, detection.set, history.region));
      require(found != numbers.end() && detection.count == 1, "signals");
      out.sources.push_back(found->second);
    }
  }
  return out;
}

class SignalIntegrator final : public PointIntegrator {
 public:
  SignalIntegrator(const Model& model, const Layout& layout, const Backend& backend)
      : PointIntegrator(layout),
        model_(model),
        runs_(predictor_runs(model)),
        signals_(lay_out_signals(model, layout)) {
    check_memory(frame_bytes(layout) + 5 * signals_.table_size * Index{sizeof(double)}, backend);
    sums_ = backend.on_device ? make_device_sums(layout, signals_)
                              : make_cpu_sums(layout, signals_, backend);
  }

  void set_distances(DistanceArrays<Owned> /*distances*/) override {
    require(false, "distances, which signals do not use");
  }

  HostView<double> log_weights() const override { return cells().log_weights(); }
  Tiles centre_posterior(Index history) const override { return cells().centre_posterior(history); }
  void seen_by_cell(Index total, Index tile, HostView<double> seen) const override {
    cells().seen_by_cell(total, tile, seen);
  }

 private:
  const CellReader& cells() const { return dynamic_cast<const CellReader&>(*sums_); }

  Integrals integrate_point() override {
    std::vector<SignalSet> sets(model_.survey.set_count);
    for (Index set = 0; set < size_of(sets); ++set) {
      sets[set] = set_of(model_, runs_, point().constants, set);
    }
    Integrals out = sums_->integrate(sets, point().surface);
    const LayoutArrays<Owned>& arrays = layout().arrays;
    for (Index h = 0; h < size_of(out.log_sums); ++h) {
      const Range run = arrays.histories[h].detections;
      for (Index i = run.begin; i < run.end; ++i) {
        out.log_sums[h] -= predictor(runs_.shape, arrays.detections[i].set) + kLogRootTwoPi;
      }
    }
    return out;
  }

  void differentiate_point(const Adjoints& adjoints, Gradient& gradient) override {
    SignalDerivatives by = sums_->differentiate(adjoints);
    gradient.surface = std::move(by.surface);
    for (Index set = 0; set < size_of(by.sets); ++set) {
      gradient.constants[runs_.intercept.begin + set] = by.sets[set].level;
      gradient.constants[runs_.sigma.begin + set] = by.sets[set].slope;
      gradient.constants[runs_.shape.begin + set] = by.sets[set].sd;
    }
  }

  const Model& model_;
  PredictorRuns runs_;
  SignalLayout signals_;
  std::unique_ptr<SignalSums> sums_;
};

}  // namespace

bool are_workable(const Model& model, const Vector& predictors) {
  const PredictorRuns runs = predictor_runs(model);
  for (Index i = 0; i < model.survey.set_count; ++i) {
    // A detection's hazard is added and taken off, with a rounding error of 1e-16 of margin^2.
    const SignalSet set = set_of(model, runs, predictors, i);
    if (!(std::abs(set.peak) < 1e4 && set.slope > -1e20 && set.inverse_sd < 1e20)) return false;
  }
  return true;
}

std::unique_ptr<Integrator> make_signal_integrator(const Model& model, const Layout& layout,
                                                   const Backend& backend, Monitor& /*monitor*/) {
  return std::make_unique<SignalIntegrator>(model, layout, backend);
}

}  // namespace gannet::scr::signals
