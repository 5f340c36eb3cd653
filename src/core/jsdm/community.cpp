#include "jsdm/community.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/dense.hpp"

namespace gannet::jsdm {
namespace {

// Over-relaxation carries a coefficient steadily in one direction. It crosses its posterior in
// about 1 / sqrt(share) sweeps, and a fresh Z after some multiple of that gives it a new direction.
// Where y pins Z, the new direction must come from noise in the coefficient's own update.
SpeciesPlan plan_species(const Model& model, Index j) {
  const SpeciesSummary& summary = model.responses.summary(j);
  const FamilyProperties& family = model.responses.family(j);
  const double variance = family.variance == Variance::kEstimated ? 0.1 : model.fixed_variances[j];
  const double share = family.information_share(summary, variance) *
                       static_cast<double>(summary.observed + 1) /
                       static_cast<double>(model.responses.rows() + 1);
  const bool overrelaxes = family.has_latent || share < 0.8;
  const double period = 7 / std::sqrt(share);
  return {family.pins_latent(summary, variance) ? share : 0,
          overrelaxes ? Index{1} << std::min<Index>(std::lround(std::log2(period)), 7) : 1};
}

// A fresh draw of G halts the over-relaxed drift that species share, so slow species get fewer.
Index gamma_period_for(std::vector<SpeciesPlan> species) {
  const auto middle = species.begin() + size_of(species) / 2;
  std::nth_element(species.begin(), middle, species.end(),
                   [](const SpeciesPlan& a, const SpeciesPlan& b) { return a.period < b.period; });
  return std::max<Index>(4, middle->period * middle->period / 16);
}

template <typename Value>
bool is_constant_within(const Level& level, const LevelPlan& plan, const Value& value) {
  for (Index i = 0; i < size_of(level.unit_of_row); ++i) {
    if (value(i) != value(plan.first_row[level.unit_of_row[i]])) return false;
  }
  return true;
}

}  // namespace

Community::Community(Model given, Monitor& monitor) : model(std::move(given)) {
  validate(model);
  // The cells hold the covariates in single precision, and every step must see the same ones.
  for (Index i = 0; i < model.x.rows() * model.x.columns(); ++i) {
    model.x.data()[i] = static_cast<float>(model.x.data()[i]);
  }
  covariate_gram = cross_product(model.x, model.x);
  tree_rows = transpose(model.tree.vectors);
  rotated_traits = rotate(model.traits);
  for (Index j = 0; j < model.species(); ++j) {
    species.push_back(plan_species(model, j));
    has_dispersions = has_dispersions || model.responses.family(j).has_dispersion();
  }
  gamma_period = gamma_period_for(species);
  levels.resize(model.levels.size());
  for (Index r = 0; r < size_of(levels); ++r)
    plan_level(r, r == 0 ? model.covariates() : levels[r - 1].columns.end, monitor);
  for (Index r = 0; r < size_of(levels); ++r) find_confounders(r);
}

void Community::plan_level(Index r, Index first_column, Monitor& monitor) {
  const Level& level = model.levels[r];
  LevelPlan& plan = levels[r];
  plan.columns = {first_column, first_column + level.factors};
  plan.rows.resize(level.units());
  plan.first_row.resize(plan.rows.size());
  for (Index i = model.responses.rows() - 1; i >= 0; --i) {
    plan.rows[level.unit_of_row[i]] += 1;
    plan.first_row[level.unit_of_row[i]] = i;
  }
  plan.field = std::make_unique<Field>(level.process, plan.rows, level.ranges.values(), monitor);
  plan.in_cells = drawn.size() == 0 && level.process.method == Method::kNone &&
                  size_of(plan.rows) == model.responses.rows();
  if (plan.in_cells) {
    drawn = plan.columns;
  } else {
    plan.first_reported = reported;
    reported += level.factors;
  }
}

void Community::find_confounders(Index r) {
  const Level& level = model.levels[r];
  LevelPlan& plan = levels[r];
  for (Index a = 0; a < model.covariates(); ++a) {
    if (is_constant_within(level, plan, [&](Index i) { return model.x(i, a); }))
      plan.confounders.push_back({a, -1});
  }
  for (Index other = 0; other < size_of(levels); ++other) {
    const auto unit = [&](Index i) { return model.levels[other].unit_of_row[i]; };
    if ((levels[other].in_cells && other != r) || !is_constant_within(level, plan, unit)) continue;
    const Range columns = levels[other].columns;
    for (Index c = columns.begin; c < columns.end; ++c) plan.confounders.push_back({c, other});
  }
}

Matrix Community::rotate(const Matrix& a) const {
  return model.tree.is_absent() ? a : multiply(tree_rows, a);
}

Vector Community::tree_variances(Index rho) const {
  Vector variances(model.species(), 1.0);
  const double signal = model.tree.rho.values()[rho];
  for (Index j = 0; j < size_of(model.tree.values); ++j)
    variances[j] = signal * model.tree.values[j] + 1 - signal;
  return variances;
}

double sampler_bytes(const Model& model, Index chains) {
  const auto rows = static_cast<double>(model.responses.blocks() * kBlockRows);
  const auto species = static_cast<double>(model.species());
  const auto predictors = static_cast<double>(model.predictors());
  double shared = rows * species + 4.0 * static_cast<double>(model.responses.values().size() +
                                                             model.responses.trials().size() +
                                                             model.responses.offsets().size());
  shared += 8 * rows * predictors + (model.tree.is_absent() ? 0 : 16 * species * species);
  for (const Level& level : model.levels)
    shared += Field::bytes(level.process, level.units(), size_of(level.ranges.values()));
  const double sums = 4 * (species + predictors) * (predictors + 16) * (rows / 512 + 16);
  return shared +
         static_cast<double>(chains) * (4 * rows * species + 32 * rows * predictors + sums);
}

}  // namespace gannet::jsdm
