#include "jsdm/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/require.hpp"

namespace gannet::jsdm {
namespace {

bool has_shape(const Matrix& a, Index rows, Index columns) {
  return a.rows() == rows && a.columns() == columns && all_finite(a.data(), rows * columns);
}

bool is_positive(double x) { return x > 0 && x < 1e30; }
bool is_proper(const GammaPrior& prior) {
  return is_positive(prior.shape) && is_positive(prior.rate);
}

void validate_level(const Level& level, Index rows) {
  require(size_of(level.unit_of_row) == rows, "the units of a level");
  std::vector<bool> used(rows);
  for (const Index unit : level.unit_of_row) {
    require(in_range(unit, rows), "the units of a level");
    used[unit] = true;
  }
  require(std::count(used.begin(), used.end(), true) == level.units(), "a unit with no row");
  require(level.factors > 0 && level.factors <= kMostPredictors, "the number of factors");
  require(is_positive(level.nu) && is_proper(level.first_delta) && is_proper(level.later_delta),
          "the prior of the loadings");
  require(level.process.method != spatial::Method::kNone || level.ranges.values() == Vector{0},
          "the ranges");
  require(level.process.units.has_time() || level.time_ranges.values() == Vector{0},
          "the ranges in time");
  require(!level.is_common || level.factors == 1, "the factors of a common level");
  validate(level.process, level.units());
}

void validate_classes_and_visits(const Model& model, Index species) {
  const FamilyProperties& family = model.responses.family(species);
  const auto& counts = model.responses.summary(species).positive_counts;
  require(model.classes == 0 || in_range(model.classes - 2, kMostThresholds), "the classes");
  const double highest = counts.empty() ? 0 : counts.rbegin()->first;
  require(family.shape != Shape::kClasses || highest < static_cast<double>(model.classes),
          "the classes");
  require(family.shape != Shape::kShares || (is_proper(model.share_precision) &&
                                             size_of(model.share_damping) == model.species() &&
                                             model.share_damping[species] >= 0),
          "the prior of shares");
  require(!family.has_visits ||
              (model.responses.visits().count > 0 && is_proper(model.detection_precision) &&
               is_positive(model.detection_mean_variance)),
          "the visits");
}

// Whether there are some, each is in range, and none is `used` yet. They are then.
bool take_each(const std::vector<Index>& items, std::vector<bool>& used) {
  for (const Index item : items) {
    if (!in_range(item, size_of(used)) || used[item]) return false;
    used[item] = true;
  }
  return !items.empty();
}

void validate_axes(const Model& model) {
  const Axes& axes = model.axes;
  const Index candidates = axes.candidates.columns();
  require(axes.count >= 0 && axes.count <= std::min(model.covariates(), candidates) &&
              (axes.count > 0) == (candidates > 0) && candidates <= kMostPredictors,
          "the number of axes");
  if (axes.count == 0) return;
  std::vector<bool> used(model.reported_covariates());
  require(has_shape(axes.candidates, model.x.rows(), candidates) &&
              axes.places.size() == used.size() && take_each(axes.places, used),
          "the covariates of the axes");
  require(is_positive(axes.nu) && is_proper(axes.first_delta) && is_proper(axes.later_delta),
          "the prior of the axes");
}

void validate_selection(const Model& model, const Selection& selection) {
  std::vector<bool> columns(model.first_axis()), species(model.species());
  require(take_each(selection.columns, columns) && !selection.groups.empty(), "a selection");
  for (const std::vector<Index>& group : selection.groups) {
    require(take_each(group, species) && std::is_sorted(group.begin(), group.end()),
            "the species of a selection");
  }
  const Vector& chances = selection.chances;
  require((chances.empty() || chances.size() == selection.groups.size()) &&
              std::all_of(chances.begin(), chances.end(), [](double x) { return x > 0 && x < 1; }),
          "the chances of a selection");
}

// Gives the number of covariates that are not penalised.
Index validate_niches(const Model& model) {
  validate_axes(model);
  for (const Selection& selection : model.selections) validate_selection(model, selection);
  std::vector<bool> penalised(model.first_axis());
  for (const std::vector<Index>& smooth : model.smooths)
    require(take_each(smooth, penalised) && is_positive(model.smooth_scale), "a smooth");
  return model.covariates() - std::count(penalised.begin(), penalised.end(), true);
}

void validate_species(const Model& model) {
  const Index species = model.species();
  require(size_of(model.fixed_variances) == species && size_of(model.precisions) == species,
          "the residual variances");
  for (Index j = 0; j < species; ++j) {
    const FamilyProperties& family = model.responses.family(j);
    if (family.variance == Variance::kEstimated) {
      require(is_proper(model.precisions[j]), "the prior of a residual variance");
    } else if (family.variance == Variance::kFixed) {
      require(is_positive(model.fixed_variances[j]) || model.fixed_variances[j] == 0,
              "a residual variance");
    }
    require(!family.has_size || is_proper(model.size), "the prior of the size");
    validate_classes_and_visits(model, j);
  }
  if (model.tree.is_absent()) return;
  require(has_shape(model.tree.vectors, species, species) && size_of(model.tree.values) == species,
          "the tree");
  for (const double rho : model.tree.rho.values()) {
    for (const double value : model.tree.values)
      require(rho <= 1 && is_positive(rho * value + 1 - rho), "the tree");
  }
}

}  // namespace

double DispersionPrior::log_ratio(double from, double to) const {
  const double cost =
      is_lomax ? (shape + 1) * std::log((1 + rate * to) / (1 + rate * from)) : rate * (to - from);
  return shape * std::log(to / from) - cost;
}

Index Level::units() const { return *std::max_element(unit_of_row.begin(), unit_of_row.end()) + 1; }

spatial::Ranges Level::ranges_at(Index place) const {
  const Index size = size_of(ranges.values());
  return {ranges.values()[place % size], time_ranges.values()[place / size]};
}

GridPrior::Proposal Level::propose_ranges(Index place, Index units, RandomStream& random) const {
  const Index size = size_of(ranges.values());
  const bool is_in_time = !time_ranges.is_fixed() && (ranges.is_fixed() || random.uniform() < 0.5);
  const Index own = is_in_time ? place / size : place % size;
  const GridPrior::Proposal next = (is_in_time ? time_ranges : ranges).propose(own, units, random);
  return {place + (next.index - own) * (is_in_time ? size : 1), next.log_ratio};
}

Index Model::predictors() const {
  Index count = covariates();
  for (const Level& level : levels) count += level.factors;
  return count;
}

void validate(const Model& model) {
  const Index rows = model.responses.rows(), p = model.covariates(), q = model.traits.columns();
  require(rows > 0 && p > 0 && has_shape(model.x, rows, p), "the covariates");
  require(q > 0 && has_shape(model.traits, model.species(), q), "the traits");
  const Index dense = validate_niches(model);
  require(dense > 0 && size_of(model.gamma_mean) == dense * q && all_finite(model.gamma_mean) &&
              has_shape(model.gamma_precision, dense * q, dense * q) &&
              cholesky(model.gamma_precision),
          "the prior of gamma");
  require(has_shape(model.v_scale, dense, dense) && cholesky(model.v_scale) &&
              is_positive(model.v_degrees + 1 - static_cast<double>(dense)),
          "the prior of V");
  require(model.coupling_sd == 0 || is_positive(model.coupling_sd * model.coupling_sd),
          "the prior of the coupling");
  require((model.niche_scales.empty() || size_of(model.niche_scales) == model.species()) &&
              model.niche_origins.size() == model.niche_scales.size() &&
              all_finite(model.niche_scales) && all_finite(model.niche_origins),
          "the scales of the species");
  validate_species(model);
  for (const Level& level : model.levels) validate_level(level, rows);
  require(model.predictors() <= kMostPredictors, "the number of covariates and factors");
}

GridPrior rho_prior(const Vector& values, Vector weights, const Vector& eigenvalues) {
  require(values.size() == weights.size(), "the prior of rho");
  for (Index i = 0; i < size_of(values); ++i) {
    for (const double eigenvalue : eigenvalues) {
      if (values[i] * eigenvalue + 1 - values[i] < 1e-8) weights[i] = 0;
    }
  }
  return {values, std::move(weights)};
}

}  // namespace gannet::jsdm
