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
  validate(level.process, level.units());
}

void validate_classes_and_visits(const Model& model, Index species) {
  const FamilyProperties& family = model.responses.family(species);
  const auto& counts = model.responses.summary(species).positive_counts;
  require(model.classes == 0 || in_range(model.classes - 2, kMostThresholds), "the classes");
  const double highest = counts.empty() ? 0 : counts.rbegin()->first;
  require(family.shape != Shape::kClasses || highest < static_cast<double>(model.classes),
          "the classes");
  require(!family.has_visits ||
              (model.responses.visits().count > 0 && is_proper(model.detection_precision) &&
               is_positive(model.detection_mean_variance)),
          "the visits");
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

Index Model::predictors() const {
  Index count = covariates();
  for (const Level& level : levels) count += level.factors;
  return count;
}

void validate(const Model& model) {
  const Index rows = model.responses.rows(), p = model.covariates(), q = model.traits.columns();
  require(rows > 0 && p > 0 && has_shape(model.x, rows, p), "the covariates");
  require(q > 0 && has_shape(model.traits, model.species(), q), "the traits");
  require(size_of(model.gamma_mean) == p * q && all_finite(model.gamma_mean) &&
              has_shape(model.gamma_precision, p * q, p * q) && cholesky(model.gamma_precision),
          "the prior of gamma");
  require(has_shape(model.v_scale, p, p) && cholesky(model.v_scale) &&
              is_positive(model.v_degrees + 1 - static_cast<double>(p)),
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
