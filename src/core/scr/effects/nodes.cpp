#include "scr/effects/nodes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "compute/special.hpp"
#include "compute/threads.hpp"
#include "scr/effects/fields.hpp"
#include "scr/effects/tape.hpp"

namespace gannet::scr::effects {
namespace {

struct Node {
  double intercept, sigma;  // in SDs
  double weight;
};

// A finer lattice also reaches further, so that comparing two measures both errors.
std::vector<Node> make_nodes(const AnimalEffects& effects) {
  const double radius = 4.25 - 0.6 * std::log(effects.node_spacing);
  const auto steps = static_cast<Index>(radius / effects.node_spacing);
  const Index across = effects.on_intercept ? steps : 0, up = effects.on_sigma ? steps : 0;
  std::vector<Node> nodes;
  double total = 0;
  for (Index j = -up; j <= up; ++j) {
    for (Index i = -across; i <= across; ++i) {
      const double x = static_cast<double>(i) * effects.node_spacing;
      const double y = static_cast<double>(j) * effects.node_spacing;
      if (x * x + y * y > radius * radius) continue;
      nodes.push_back({x, y, std::exp(-(x * x + y * y) / 2)});
      total += nodes.back().weight;
    }
  }
  for (Node& node : nodes) node.weight /= total;
  return nodes;
}

class NodeIntegrator final : public EffectsIntegrator {
 public:
  NodeIntegrator(const Model& model, const Layout& layout, std::unique_ptr<Integrator> inner,
                 const Backend& backend, Monitor& monitor)
      : EffectsIntegrator(layout),
        model_(model),
        runs_(predictor_runs(model)),
        nodes_(make_nodes(model.effects)),
        inner_(std::move(inner)),
        kernels_(kernels_for(backend.instruction_set, model.function.shape)),
        threads_(usable_threads(backend.threads)),
        monitor_(monitor) {
    check_memory(size_of(nodes_) * size_of(layout.arrays.histories) * Index{sizeof(double)},
                 backend);
  }

  void set_distances(DistanceArrays<Owned> distances) override {
    inner_->set_distances(std::move(distances));
  }

  HostView<double> log_weights() const override { return view_of(maps().log_weights); }

  Tiles centre_posterior(Index history) const override {
    const std::map<Index, Vector>& tiles = maps().centres[history];
    return {tiles.begin(), tiles.end()};
  }

  void seen_by_cell(Index total, Index tile, HostView<double> seen) const override {
    const Vector& values = maps().seen[total].at(tile);
    for (Index i = 0; i < kTileCells; ++i) seen[i] = values[i];
  }

  std::vector<Vector> space_use() const override {
    std::vector<Vector> sums(layout().arrays.histories.size());
    for (Index node = 0; node < size_of(nodes_); ++node) {
      integrate_nodes({node, node + 1});
      const auto* fields = dynamic_cast<const EffectsIntegrator*>(inner_.get());
      const std::vector<Vector> uses = fields != nullptr ? fields->space_use() : plain_use(node);
      for (Index h = 0; h < size_of(sums); ++h) {
        if (uses[h].empty()) continue;
        sums[h].resize(uses[h].size());
        sums[h] = add_scaled(std::move(sums[h]), shares_[node][h], uses[h]);
      }
    }
    return sums;
  }

 private:
  struct Maps {
    Vector log_weights;
    std::vector<std::map<Index, Vector>> centres, seen;  // by history or total, and then by tile
  };

  const CellReader& cells() const { return dynamic_cast<const CellReader&>(*inner_); }

  // What the node adds to the predictors.
  SetPredictors shift_of(const Node& node) const {
    return {node.intercept * std::exp(predictor(runs_.effects, kInterceptSd)),
            node.sigma * std::exp(predictor(runs_.effects, kSigmaSd)), 0};
  }

  SetPredictors shifted(Index set, const SetPredictors& shift) const {
    return {predictor(runs_.intercept, set) + shift.intercept,
            predictor(runs_.sigma, set) + shift.sigma, predictor(runs_.shape, set)};
  }

  std::vector<Integrals> integrate_nodes(Range run) const {
    monitor_.poll();
    batch_.assign(run.size(), point());
    for (Index i = 0; i < run.size(); ++i) {
      if (!model_.effects.has_field()) batch_[i].constants.clear();
      const SetPredictors shift = shift_of(nodes_[run.begin + i]);
      for (Index s = 0; s < size_of(batch_[i].sets); ++s) {
        const DetectionSet& given = point().sets[s];
        DetectionSet& set = batch_[i].sets[s];
        set = make_set(model_.function, shifted(s, shift)).value_or(given);
        set.dispersion = given.dispersion;
        limit_reach(set, model_.function.shape, given.negligible);
      }
    }
    held_ = run;
    return inner_->integrate(batch_);
  }

  Range run_from(Index first) const {
    return {first, std::min(first + inner_->capacity(), size_of(nodes_))};
  }

  Integrals integrate_point() override {
    maps_.reset();
    shares_.clear();
    Integrals out{Vector(layout().arrays.histories.size(), -kInfinity),
                  Vector(layout().arrays.totals.size()),
                  {}};
    while (shares_.size() < nodes_.size()) {
      for (Integrals& own : integrate_nodes(run_from(size_of(shares_)))) {
        const double weight = nodes_[shares_.size()].weight;
        for (Index h = 0; h < size_of(own.log_sums); ++h) {
          out.log_sums[h] = std::max(own.log_sums[h], out.log_sums[h]);
        }
        out.seen = add_scaled(std::move(out.seen), weight, own.seen);
        out.masses = std::move(own.masses);
        shares_.push_back(std::move(own.log_sums));
      }
    }
    Vector sums(out.log_sums.size());
    for (Index node = 0; node < size_of(nodes_); ++node) {
      shares_[node] = add_scaled(std::move(shares_[node]), -1, out.log_sums);
      kernels_.exponentiate(view_of(shares_[node]));
      sums = add_scaled(std::move(sums), nodes_[node].weight, shares_[node]);
    }
    for (Index h = 0; h < size_of(sums); ++h) {
      out.log_sums[h] += std::log(sums[h]);
      for (Index n = 0; n < size_of(nodes_); ++n) shares_[n][h] *= nodes_[n].weight / sums[h];
    }
    return out;
  }

  // The last nodes go first, since the inner integrator still holds them.
  void differentiate_point(const Adjoints& adjoints, Gradient& gradient) override {
    const Index capacity = inner_->capacity();
    for (Index first = (size_of(nodes_) - 1) / capacity * capacity; first >= 0; first -= capacity) {
      const Range run = run_from(first);
      if (held_.begin != run.begin || held_.end != run.end) integrate_nodes(run);
      std::vector<Adjoints> own(run.size(), adjoints);
      for (Index i = 0; i < run.size(); ++i) {
        for (double& seen : own[i].seen) seen *= nodes_[first + i].weight;
        for (Index h = 0; h < size_of(own[i].log_sums); ++h) {
          own[i].log_sums[h] *= shares_[first + i][h];
        }
      }
      const std::vector<Gradient> parts = inner_->differentiate(own);
      for (Index i = run.size() - 1; i >= 0; --i) add_node(nodes_[first + i], parts[i], gradient);
    }
    held_ = {};
  }

  void add_node(const Node& node, const Gradient& part, Gradient& gradient) const {
    const SetPredictors shift = shift_of(node);
    Vector& by = gradient.constants;
    if (model_.effects.has_field()) by = add_scaled(std::move(by), 1, part.constants);
    gradient.surface = add_scaled(std::move(gradient.surface), 1, part.surface);
    for (Index s = 0; s < size_of(part.sets); ++s) {
      const SetPredictors own =
          set_predictor_gradient(model_.function, shifted(s, shift), part.sets[s]);
      by[runs_.intercept.begin + s] += own.intercept;
      by[runs_.sigma.begin + s] += own.sigma;
      by[runs_.shape.begin + s] += own.shape;
      by[runs_.effects.begin + kInterceptSd] += own.intercept * shift.intercept;
      by[runs_.effects.begin + kSigmaSd] += own.sigma * shift.sigma;
      gradient.sets[s].cap += part.sets[s].cap;
      gradient.sets[s].resistance += part.sets[s].resistance;
    }
  }

  static void add_tile(std::map<Index, Vector>& tiles, Index tile, double weight,
                       const Vector& values) {
    Vector& sum = tiles.try_emplace(tile, kTileCells).first->second;
    sum = add_scaled(std::move(sum), weight, values);
  }

  Maps& maps() const {
    if (maps_) return *maps_;
    const LayoutArrays<Owned>& arrays = layout().arrays;
    Maps made{Vector(arrays.cell_x.size()), {}, {}};
    made.centres.resize(arrays.histories.size());
    made.seen.resize(arrays.totals.size());
    Vector values(kTileCells);
    for (Index node = 0; node < size_of(nodes_); ++node) {
      integrate_nodes({node, node + 1});
      for (Index h = 0; h < size_of(made.centres); ++h) {
        if (!(shares_[node][h] > 1e-10)) continue;
        for (const auto& [tile, own] : cells().centre_posterior(h)) {
          add_tile(made.centres[h], tile, shares_[node][h], own);
        }
      }
      for (Index total = 0; total < size_of(made.seen); ++total) {
        const Range tiles = arrays.regions[arrays.totals[total].region].tiles;
        for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
          cells().seen_by_cell(total, tile, view_of(values));
          add_tile(made.seen[total], tile, nodes_[node].weight, values);
        }
      }
    }
    for (Index i = 0; i < size_of(made.log_weights); ++i) {
      made.log_weights[i] = cells().log_weights()[i];
    }
    return maps_.emplace(std::move(made));
  }

  // Empty for a history to which the node adds next to nothing.
  std::vector<Vector> plain_use(Index node) const {
    std::vector<Whereabouts> all(layout().arrays.histories.size());
    for (Index h = 0; h < size_of(all); ++h) {
      Vector shares;
      if (!(shares_[node][h] > kLeastMappedShare)) continue;
      for (const auto& [tile, values] : cells().centre_posterior(h)) {
        for (Index i = 0; i < kTileCells; ++i) {
          if (!(values[i] * shares_[node][h] > kLeastMappedShare)) continue;
          all[h].cells.push_back(tile * kTileCells + i);
          shares.push_back(values[i]);
        }
      }
      all[h].shares = transpose(column_of(shares));
    }
    std::vector<Vector> uses(all.size());
    parallel_for(size_of(all), threads_, 1, [&](Index h) {
      if (all[h].cells.empty()) return;
      uses[h] = use_of(layout(), kernels_, model_.function.shape, batch_[0], h, all[h]);
    });
    return uses;
  }

  const Model& model_;
  PredictorRuns runs_;
  std::vector<Node> nodes_;
  std::unique_ptr<Integrator> inner_;
  Kernels kernels_;
  int threads_;
  Monitor& monitor_;
  std::vector<Vector> shares_;  // by node, its share of each history

  // Reading a map integrates the nodes again.
  mutable std::vector<Parameters> batch_;
  mutable Range held_;
  mutable std::optional<Maps> maps_;
};

}  // namespace

bool are_workable(const PredictorRuns& runs, const Vector& predictors) {
  const double largest = std::log(5.0);
  const auto at = [&](Index i) { return predictors[runs.effects.begin + i]; };
  return at(kInterceptSd) <= largest && at(kSigmaSd) <= largest && at(kFieldSd) <= largest &&
         at(kFieldSd) > -100 && std::abs(at(kFieldRange)) < 100;
}

std::unique_ptr<Integrator> make_effects_integrator(const Model& model, const Layout& layout,
                                                    const Backend& backend, Monitor& monitor) {
  std::unique_ptr<Integrator> inner =
      model.effects.has_field() ? make_field_integrator(model, layout, backend, monitor)
                                : make_integrator(layout, model.function.shape, backend, monitor);
  if (!model.effects.on_intercept && !model.effects.on_sigma) return inner;
  return std::make_unique<NodeIntegrator>(model, layout, std::move(inner), backend, monitor);
}

}  // namespace gannet::scr::effects
