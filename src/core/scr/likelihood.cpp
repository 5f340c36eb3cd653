#include "scr/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "compute/require.hpp"
#include "compute/threads.hpp"

namespace gannet::scr {
namespace {

using infer::Evaluation;
using infer::Need;

// A history's exposure and saturation cancel, which costs 1e-16 of the largest hazard.
constexpr double kLargestHazard = 1e9;

double animal_count(const Model& model) {
  double count = 0;
  for (const Population& population : model.populations) {
    count += static_cast<double>(population.animals.size());
  }
  return count;
}

// Half of the tolerance goes to the tiles that histories skip, and half to the fields.
Layout closed_layout(const Model& model) {
  return lay_out(model.survey, model.tolerance / 2 / (animal_count(model) + 1));
}

std::unique_ptr<OpenPopulation> checked_open(const Model& model, const Backend& backend) {
  validate(model);
  return model.open ? std::make_unique<OpenPopulation>(model, *model.open, backend) : nullptr;
}

// What skipping_leverage() stays under if one animal in 50 is seen.
double usual_leverage(const Model& model, const Layout& layout) {
  return layout.other_leverage +
         (animal_count(model) + 1) * (largest_magnitude(layout.history_loads) +
                                      50 * largest_magnitude(layout.total_loads) + 1);
}

}  // namespace

Likelihood::Likelihood(Model model, const Backend& backend, Monitor& monitor)
    : model_(std::move(model)),
      backend_(backend),
      monitor_(monitor),
      open_(checked_open(model_, backend)),
      layout_(open_ ? open_->take_layout() : closed_layout(model_)),
      runs_(predictor_runs(model_)),
      integrator_(make_integrator(layout_, model_.function.shape, backend, monitor)),
      usual_leverage_(usual_leverage(model_, layout_)) {
  if (!model_.capped_sites.empty()) competition_.emplace(model_, backend, monitor);
  if (model_.survey.tabled_distances) {
    const Index tables = 2 + runs_.resistance.size() + (model_.paths.empty() ? 0 : 1);
    check_memory(layout_.table_starts.back() * tables * Index{sizeof(double)}, backend);
  }
  if (!model_.distances.empty()) set_distances(std::exchange(model_.distances, {}), {});
}

void Likelihood::set_distances(const std::vector<Matrix>& distances,
                               const std::vector<Matrix>& slopes) {
  DistanceArrays<Owned> table = lay_out_distances(layout_, distances, slopes);
  if (competition_) competition_->integrator().set_distances(table);
  integrator_->set_distances(std::move(table));
}

void Likelihood::find_paths(const Vector& predictors, Need need) {
  const Vector coefficients(predictors.begin() + runs_.resistance.begin,
                            predictors.begin() + runs_.resistance.end);
  path_distances_.clear();
  path_slopes_.assign(std::max<Index>(runs_.resistance.size(), 1), {});
  for (const PathGraph& graph : model_.paths) {
    PathCosts costs = least_costs(graph, coefficients, need == Need::kGradient,
                                  usable_threads(backend_.threads), monitor_);
    path_distances_.push_back(std::move(costs.distances));
    for (Index j = 0; j < size_of(costs.slopes); ++j) {
      path_slopes_[j].push_back(std::move(costs.slopes[j]));
    }
  }
  set_distances(path_distances_, path_slopes_[0]);
}

SetPredictors Likelihood::set_predictors(const Vector& predictors, Index set) const {
  return {predictors[runs_.intercept.begin + set], predictors[runs_.sigma.begin + set],
          predictors[runs_.shape.begin + set]};
}

// An impossible member keeps its place in the batch, with harmless values.
Likelihood::Batch Likelihood::prepare(const std::vector<Vector>& points, Need need) const {
  const DetectionSet harmless = make_set({}, {}).value_or(DetectionSet{});
  Batch batch;
  for (const Vector& point : points) {
    Vector& predictors = batch.predictors.emplace_back(linear_predictors(model_, point));
    bool possible = all_finite(predictors);
    if (!possible) predictors = model_.offsets;
    Parameters& parameters = batch.parameters.emplace_back();
    parameters.surface.assign(predictors.begin() + runs_.surface.begin,
                              predictors.begin() + runs_.surface.end);
    for (Index i = 0; i < model_.survey.set_count; ++i) {
      const std::optional<DetectionSet> set =
          make_set(model_.function, set_predictors(predictors, i));
      possible = possible && set && set->intercept * layout_.largest_field_weight < kLargestHazard;
      parameters.sets.push_back(possible ? set.value_or(harmless) : harmless);
    }
    if (open_ && !open_->set_inputs(predictors, need == Need::kGradient, parameters)) {
      possible = false;
    }
    batch.possible.push_back(possible);
  }
  return batch;
}

Assembly Likelihood::assembled(const Vector& predictors, const Integrals& integrals) const {
  return open_ ? open_->assemble(predictors, integrals)
               : assemble(model_, layout_, predictors, integrals);
}

// How far the value can move when every field is too low by 1, to first order.
double Likelihood::skipping_leverage(const Assembly& assembly, const Integrals& integrals) const {
  double leverage = layout_.other_leverage + dot(assembly.seeds.log_sums, layout_.history_loads);
  for (Index t = 0; t < size_of(layout_.total_loads); ++t) {
    leverage += std::abs(assembly.seeds.seen[t]) * layout_.total_loads[t] *
                integrals.masses[layout_.arrays.totals[t].region];
  }
  return leverage;
}

void Likelihood::integrate(Batch& batch, Need need) {
  const Index members = size_of(batch.predictors);
  if (!model_.paths.empty()) find_paths(batch.predictors[0], need);
  if (competition_) competition_->apply(batch.parameters, batch.predictors, batch.possible);
  Vector field_errors(members, model_.tolerance / 2 / usual_leverage_);
  for (int attempt = 0; attempt < 3; ++attempt) {
    for (Index member = 0; member < members; ++member) {
      const double negligible =
          field_errors[member] / std::max(layout_.largest_field_weight, 1e-300);
      for (DetectionSet& set : batch.parameters[member].sets) {
        limit_reach(set, model_.function.shape, negligible);
      }
    }
    const std::vector<Integrals> integrals = integrator_->integrate(batch.parameters);
    batch.assemblies.resize(members);
    parallel_for(members, usable_threads(backend_.threads), 1, [&](Index member) {
      batch.assemblies[member] = assembled(batch.predictors[member], integrals[member]);
    });
    bool within_tolerance = true;
    for (Index member = 0; member < members; ++member) {
      const Assembly& assembly = batch.assemblies[member];
      double& error = field_errors[member];
      const double allowed = model_.tolerance / 2 / skipping_leverage(assembly, integrals[member]);
      if (!batch.possible[member] || error == 0 || error <= allowed) continue;
      error = attempt == 0 && allowed > 0 ? allowed / 2 : 0;
      within_tolerance = false;
    }
    if (within_tolerance) break;
  }
  for (Index member = 0; member < members; ++member) {
    if (!std::isfinite(batch.assemblies[member].value)) batch.possible[member] = false;
  }
}

std::vector<Slopes> Likelihood::pull_back(const Batch& batch,
                                          std::vector<Vector>& predictor_slopes) {
  std::vector<Seeds> seeds;
  predictor_slopes.clear();
  for (const Assembly& assembly : batch.assemblies) {
    seeds.push_back(assembly.seeds);
    predictor_slopes.push_back(assembly.predictor_slopes);
  }
  std::vector<Slopes> slopes = integrator_->differentiate(seeds);
  if (competition_) competition_->differentiate(slopes, predictor_slopes);
  return slopes;
}

std::vector<Vector> Likelihood::gradients(const Batch& batch) {
  std::vector<Vector> predictor_slopes;
  std::vector<Slopes> slopes = pull_back(batch, predictor_slopes);
  // The kernels follow one resistance coefficient at a time. Such a batch has one member.
  Vector by_resistance(runs_.resistance.size());
  for (Index j = 0; j < runs_.resistance.size(); ++j) {
    if (j > 0) {
      set_distances(path_distances_, path_slopes_[j]);
      slopes = pull_back(batch, predictor_slopes);
    }
    for (const SetGradient& set : slopes[0].sets) by_resistance[j] += set.resistance;
  }
  std::vector<Vector> out(slopes.size(), Vector(dimension()));
  for (Index member = 0; member < size_of(slopes); ++member) {
    Vector& by_predictor = predictor_slopes[member];
    std::copy(by_resistance.begin(), by_resistance.end(),
              by_predictor.begin() + runs_.resistance.begin);
    std::copy(slopes[member].surface.begin(), slopes[member].surface.end(),
              by_predictor.begin() + runs_.surface.begin);
    for (Index set = 0; set < model_.survey.set_count && batch.possible[member]; ++set) {
      const SetPredictors by_set = predictor_slopes_of_set(
          model_.function, set_predictors(batch.predictors[member], set), slopes[member].sets[set]);
      by_predictor[runs_.intercept.begin + set] = by_set.intercept;
      by_predictor[runs_.sigma.begin + set] = by_set.sigma;
      by_predictor[runs_.shape.begin + set] = by_set.shape;
    }
    if (open_) open_->pull_back(batch.predictors[member], slopes[member], by_predictor);
    for (const DesignEntry& entry : model_.design) {
      out[member][entry.coefficient] += entry.value * by_predictor[entry.predictor];
    }
  }
  return out;
}

std::vector<Evaluation> Likelihood::evaluate(const std::vector<Vector>& points, Need need) {
  Index capacity = model_.paths.empty() ? integrator_->capacity() : 1;
  if (competition_) capacity = std::min(capacity, competition_->integrator().capacity());
  std::vector<Evaluation> results(points.size());
  for (Index first = 0; first < size_of(points); first += capacity) {
    monitor_.poll();
    const Index members = std::min(capacity, size_of(points) - first);
    Batch batch = prepare({points.begin() + first, points.begin() + first + members}, need);
    integrate(batch, need);
    std::vector<Vector> slopes =
        need == Need::kGradient ? gradients(batch) : std::vector<Vector>(members);
    for (Index member = 0; member < members; ++member) {
      if (!batch.possible[member] || !all_finite(slopes[member])) continue;
      const Assembly& assembly = batch.assemblies[member];
      Vector derived = assembly.expected;
      derived.insert(derived.end(), assembly.unseen.begin(), assembly.unseen.end());
      results[first + member] = {assembly.value, std::move(slopes[member]), std::move(derived)};
    }
  }
  return results;
}

std::optional<Assembly> Likelihood::describe(const Vector& point) {
  monitor_.poll();
  Batch batch = prepare({point}, Need::kValue);
  integrate(batch, Need::kValue);
  if (!batch.possible[0]) return std::nullopt;
  return std::move(batch.assemblies[0]);
}

Assembly described(Likelihood& likelihood, const Vector& point) {
  std::optional<Assembly> assembly = likelihood.describe(point);
  if (!assembly) throw std::domain_error("The likelihood is zero at these coefficients.");
  return std::move(*assembly);
}

}  // namespace gannet::scr
