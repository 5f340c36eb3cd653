#include "scr/mesh_term.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/special.hpp"
#include "compute/threads.hpp"

namespace gannet::scr {

MeshTerm::MeshTerm(const Model& model, Layout layout, const Backend& backend, Monitor& monitor,
                   IntegratorMaker make)
    : model_(model),
      runs_(predictor_runs(model)),
      layout_(std::move(layout)),
      threads_(usable_threads(backend.threads)),
      // A bound on sensitivity(), which holds if at least one animal in 50 is seen.
      usual_sensitivity_(layout_.other_sensitivity +
                         static_cast<double>(animal_count(model) + 1) *
                             (largest_magnitude(layout_.history_sensitivities) +
                              50 * largest_magnitude(layout_.total_sensitivities) + 1)),
      integrator_(make != nullptr
                      ? make(model, layout_, backend, monitor)
                      : make_integrator(layout_, model.function.shape, backend, monitor)) {}

void MeshTerm::expect_histories(double weight) {
  usual_sensitivity_ += weight * largest_magnitude(layout_.history_sensitivities);
}

void MeshTerm::set_distances(DistanceArrays<Owned> distances) {
  for (const auto& submodel : submodels_) submodel->set_distances(distances);
  integrator_->set_distances(std::move(distances));
}

Index MeshTerm::capacity() const {
  Index capacity = integrator_->capacity();
  for (const auto& submodel : submodels_) capacity = std::min(capacity, submodel->capacity());
  return capacity;
}

SetPredictors MeshTerm::set_predictors(const Vector& predictors, Index set) const {
  return {predictors[runs_.intercept.begin + set], predictors[runs_.sigma.begin + set],
          predictors[runs_.shape.begin + set]};
}

void MeshTerm::forward(MeshBatch& batch) {
  // A history's exposure and saturation cancel, with a rounding error of 1e-16 of the hazard.
  constexpr double kLargestHazard = 1e9;
  constexpr double kLeastLogSize = -100;
  const DetectionSet placeholder = *make_set({}, {});
  for (const Vector& predictors : batch.predictors) {
    Parameters& parameters = batch.parameters.emplace_back();
    parameters.surface = slice(predictors, runs_.surface.begin, runs_.surface.size());
    const double log_size = runs_.size.size() > 0 ? predictors[runs_.size.begin] : kInfinity;
    bool possible = log_size > kLeastLogSize;
    for (Index i = 0; i < model_.survey.set_count; ++i) {
      const auto set = make_set(model_.function, set_predictors(predictors, i));
      possible = possible && set && set->intercept * layout_.largest_field_weight < kLargestHazard;
      parameters.sets.push_back(possible ? *set : placeholder);
      if (possible) parameters.sets.back().dispersion = std::exp(-log_size);
    }
    batch.possible.push_back(possible);
  }
  for (const auto& submodel : submodels_) submodel->forward(batch);
}

// The most that the value changes for an error of 1 in every field, to first order.
double MeshTerm::sensitivity(const Adjoints& adjoints, const Integrals& integrals) const {
  double sum = layout_.other_sensitivity;
  for (Index h = 0; h < size_of(adjoints.log_sums); ++h) {
    sum += std::abs(adjoints.log_sums[h]) * layout_.history_sensitivities[h];
  }
  for (Index t = 0; t < size_of(layout_.total_sensitivities); ++t) {
    sum += std::abs(adjoints.seen[t]) * layout_.total_sensitivities[t] *
           integrals.masses[layout_.arrays.totals[t].region];
  }
  return sum;
}

// How far pairs may be skipped depends on the result, so the reach is guessed and then checked. If
// it was too short, the batch is integrated again with a longer one, and at last with no limit.
std::vector<Integrals> MeshTerm::integrate(MeshBatch& batch) {
  std::vector<Integrals> integrals;
  Vector field_errors(batch.size(), model_.tolerance / 2 / usual_sensitivity_);
  bool within_tolerance = false;
  for (int attempt = 0; attempt < 3 && !within_tolerance; ++attempt) {
    for (Index member = 0; member < batch.size(); ++member) {
      const double negligible =
          field_errors[member] / std::max(layout_.largest_field_weight, 1e-300);
      for (DetectionSet& set : batch.parameters[member].sets) {
        limit_reach(set, model_.function.shape, negligible);
      }
    }
    integrals = integrator_->integrate(batch.parameters);
    batch.values.resize(batch.size());
    parallel_for(batch.size(), threads_, 1, [&](Index member) {
      batch.values[member] = value_of(batch.predictors[member], integrals[member]);
    });
    within_tolerance = true;
    for (Index member = 0; member < batch.size(); ++member) {
      double& error = field_errors[member];
      const double allowed =
          model_.tolerance / 2 / sensitivity(batch.values[member].adjoints, integrals[member]);
      if (!batch.possible[member] || error == 0 || error <= allowed) continue;
      error = attempt == 0 && allowed > 0 ? allowed / 2 : 0;
      within_tolerance = false;
    }
  }
  return integrals;
}

MeshValue MeshTerm::value_of(const Vector& predictors, const Integrals& integrals) const {
  MeshValue value{{0, Vector(model_.offsets.size()), {}},
                  {Vector(integrals.log_sums.size()), Vector(integrals.seen.size())}};
  combine(predictors, integrals, value);
  return value;
}

std::vector<Integrals> MeshTerm::integrals(const std::vector<Vector>& predictors) {
  MeshBatch batch{predictors, infer::Need::kValue, {}, {}, {}, {}, {}};
  forward(batch);
  std::vector<Integrals> out = integrate(batch);
  for (Index member = 0; member < batch.size(); ++member) {
    if (!batch.possible[member]) out[member] = {};
  }
  return out;
}

void MeshTerm::reverse(MeshBatch& batch, const Submodel* until) {
  std::vector<Adjoints> adjoints;
  batch.predictor_gradients.clear();
  for (const MeshValue& value : batch.values) {
    adjoints.push_back(value.adjoints);
    batch.predictor_gradients.push_back(value.gradient);
  }
  batch.gradients = integrator_->differentiate(adjoints);
  for (auto s = submodels_.rbegin(); s != submodels_.rend() && s->get() != until; ++s) {
    (*s)->reverse(batch);
  }
}

std::vector<TermValue> MeshTerm::evaluate(const std::vector<Vector>& predictors, infer::Need need) {
  MeshBatch batch{predictors, need, {}, {}, {}, {}, {}};
  forward(batch);
  integrate(batch);
  if (need == infer::Need::kGradient) reverse(batch);
  std::vector<TermValue> out(batch.size(), {-kInfinity, {}, {}});
  for (Index member = 0; member < batch.size(); ++member) {
    if (!batch.possible[member]) continue;
    out[member] = {batch.values[member].value, {}, std::move(batch.values[member].summary)};
    if (need != infer::Need::kGradient) continue;
    // The last step of the reverse pass, from density and detection to their predictors.
    const Gradient& gradient = batch.gradients[member];
    Vector& by = out[member].gradient = std::move(batch.predictor_gradients[member]);
    const Range surface = runs_.surface;
    for (Index j = 0; j < surface.size(); ++j) by[surface.begin + j] += gradient.surface[j];
    for (Index set = 0; set < model_.survey.set_count; ++set) {
      const SetPredictors by_set = set_predictor_gradient(
          model_.function, set_predictors(predictors[member], set), gradient.sets[set]);
      by[runs_.intercept.begin + set] += by_set.intercept;
      by[runs_.sigma.begin + set] += by_set.sigma;
      by[runs_.shape.begin + set] += by_set.shape;
      if (runs_.size.size() > 0) by[runs_.size.begin] -= gradient.sets[set].cap;
    }
  }
  return out;
}

}  // namespace gannet::scr
