#include "jsdm/community.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/dense.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kNearlyConstant = 0.6;  // the share of a covariate's variance that units explain

// Over-relaxation carries a coefficient steadily in one direction. It crosses its posterior in
// about 1 / sqrt(share) sweeps, and a fresh Z after some multiple of that gives it a new direction.
// Where y pins Z, the new direction must come from noise in the coefficient's own update.
SpeciesPlan plan_species(const Model& model, Index j) {
  const SpeciesSummary& summary = model.responses.summary(j);
  const FamilyProperties& family = model.responses.family(j);
  if (family.stepping == Stepping::kCarries) return {1, 1};
  const double share = family.information_share(summary) *
                       static_cast<double>(summary.observed + 1) /
                       static_cast<double>(model.responses.rows() + 1);
  const bool overrelaxes = family.has_latent || share < 0.8;
  const double period = 7 / std::sqrt(share);
  return {family.has_latent ? 0 : share,
          overrelaxes ? Index{1} << std::min<Index>(std::lround(std::log2(period)), 7) : 1};
}

// A fresh draw of G halts the over-relaxed drift that species share, so slow species get fewer.
Index gamma_period_for(std::vector<SpeciesPlan> species) {
  const auto middle = species.begin() + size_of(species) / 2;
  std::nth_element(species.begin(), middle, species.end(),
                   [](const SpeciesPlan& a, const SpeciesPlan& b) { return a.period < b.period; });
  return std::max<Index>(4, middle->period * middle->period / 16);
}

Vector separable_precisions(const Model& model) {
  const Matrix& precision = model.gamma_precision;
  const Index p = model.v_scale.rows();
  Vector by_trait;
  for (Index a = 0; a < precision.rows(); ++a) {
    if (a % p == 0) by_trait.push_back(precision(a, a));
    for (Index b = 0; b < precision.rows(); ++b) {
      if (precision(b, a) != (a == b ? by_trait.back() : 0)) return {};
    }
  }
  return by_trait;
}

template <typename Value>
bool is_constant_within(const Level& level, const LevelPlan& plan, const Value& value) {
  for (Index i = 0; i < size_of(level.unit_of_row); ++i) {
    if (value(i) != value(plan.first_row[level.unit_of_row[i]])) return false;
  }
  return true;
}

// The covariate's mean in each unit, or nothing if it varies mostly within them.
Vector between_units(const Level& level, const LevelPlan& plan, const double* values) {
  const Index rows = size_of(level.unit_of_row);
  Vector means(plan.rows.size());
  for (Index i = 0; i < rows; ++i)
    means[level.unit_of_row[i]] += values[i] / plan.rows[level.unit_of_row[i]];
  double between = 0;
  for (Index u = 0; u < size_of(means); ++u) between += plan.rows[u] * means[u] * means[u];
  const double total = dot(plan.rows, means), of_mean = total * total / static_cast<double>(rows);
  if (between - of_mean < kNearlyConstant * (dot(values, values, rows) - of_mean)) return {};
  return means;
}

// The fine bends of a smooth are not coupled. A factor could gain little by taking them over, and
// the data would say so little of their A that its prior would roughen every curve.
bool is_fine_bend(const Community& community, Index a, const LevelPlan& plan) {
  constexpr double kBroadShare = 0.25, kLeastInformation = 25;
  const Matrix& gram = community.covariate_gram;
  for (const std::vector<Index>& smooth : community.model.smooths) {
    if (std::find(smooth.begin(), smooth.end(), a) == smooth.end()) continue;
    double total = 0;
    for (const Index b : smooth) total += gram(b, b);
    const double units_a_row =
        static_cast<double>(plan.rows.size()) / static_cast<double>(community.model.x.rows());
    return gram(a, a) < kBroadShare * total && gram(a, a) * units_a_row < kLeastInformation;
  }
  return false;
}

// Axes are constant within units if all their candidates are, and may be nearly so if any is.
void add_axis_confounders(const Model& model, const Level& level, LevelPlan& plan) {
  const Matrix& candidates = model.axes.candidates;
  bool all_constant = true, any_near = false;
  for (Index k = 0; k < candidates.columns(); ++k) {
    const bool is_constant =
        is_constant_within(level, plan, [&](Index i) { return candidates(i, k); });
    all_constant = all_constant && is_constant;
    any_near =
        any_near || is_constant || !between_units(level, plan, column_of(candidates, k)).empty();
  }
  for (Index a = model.first_axis(); a < model.covariates(); ++a) {
    if (all_constant) plan.confounders.push_back({a, -1});
    if (any_near && model.coupling_sd > 0) plan.coupled.push_back(a);
  }
}

}  // namespace

Community::Community(Model given, Monitor& monitor) : model(std::move(given)) {
  validate(model);
  // The cells hold the covariates in single precision, and every step must see the same ones.
  for (Index i = 0; i < model.x.rows() * model.x.columns(); ++i) {
    model.x.data()[i] = static_cast<float>(model.x.data()[i]);
  }
  covariate_gram = cross_product(model.x, model.x);
  plan_covariates();
  tree_squares = tree_rows = transpose(model.tree.vectors);
  for (Index i = 0; i < tree_rows.rows() * tree_rows.rows(); ++i)
    tree_squares.data()[i] *= tree_rows.data()[i];
  rotated_traits = rotate(model.traits);
  for (Index j = 0; j < model.species(); ++j) {
    species.push_back(plan_species(model, j));
    has_dispersions = has_dispersions || model.responses.family(j).has_dispersion();
    has_shapes = has_shapes || model.responses.family(j).shape != Shape::kNone;
  }
  has_intercept =
      selections_of[0].empty() &&
      std::all_of(model.x.data(), model.x.data() + model.x.rows(), [](double x) { return x == 1; });
  const Responses& responses = model.responses;
  has_counts = responses.has_stepping(Stepping::kCarries);
  has_conjugates =
      responses.has_stepping(Stepping::kHolds) || responses.has_stepping(Stepping::kIntegrates);
  trait_precisions = separable_precisions(model);
  gamma_period = gamma_period_for(species);
  levels.resize(model.levels.size());
  for (Index r = 0; r < size_of(levels); ++r)
    plan_level(r, r == 0 ? model.covariates() : levels[r - 1].columns.end, monitor);
  for (Index r = 0; r < size_of(levels); ++r) find_confounders(r);
  plan_hamiltonian_steps();
}

void Community::plan_covariates() {
  if (model.axes.count > 0)
    candidate_gram = cross_product(model.axes.candidates, model.axes.candidates);
  std::vector<bool> is_penalised(model.covariates());
  for (const std::vector<Index>& smooth : model.smooths) {
    for (const Index a : smooth) is_penalised[a] = true;
  }
  for (Index a = 0; a < model.covariates(); ++a) {
    if (!is_penalised[a]) unpenalised.push_back(a);
  }
  selections_of.resize(model.covariates());
  for (Index s = 0; s < size_of(model.selections); ++s) {
    for (const Index a : model.selections[s].columns) selections_of[a].push_back(s);
  }
}

bool Community::is_common(Index column) const {
  return std::find(common_columns.begin(), common_columns.end(), column) != common_columns.end();
}

// Counts cannot do without them. Other species gain from a few if they are rare, and their factors
// from none. The steps of a spatial level are costly, and the Gibbs steps do most of its work
// unless a count has a small fixed variance.
void Community::plan_hamiltonian_steps() {
  constexpr Index kRarely = 4, kFewPresences = 100;
  bool has_fixed_variance = false, is_wanted = model.responses.has_stepping(Stepping::kIntegrates);
  Index rare = 0;
  for (Index j = 0; j < model.species(); ++j) {
    has_fixed_variance = has_fixed_variance || model.responses.family(j).may_lack_residual();
    rare += model.responses.summary(j).present < kFewPresences ? 1 : 0;
  }
  for (Index r = 0; r < size_of(levels); ++r) {
    is_wanted = is_wanted || !levels[r].near_confounders.empty();
    const bool is_cheap = model.levels[r].process.method == Method::kNone;
    if (has_counts) levels[r].hamiltonian_period = is_cheap || has_fixed_variance ? 1 : kRarely;
  }
  if (is_wanted) hamiltonian_period = 2 * rare >= model.species() ? kRarely : 4 * kRarely;
  if (has_shapes || model.responses.visits().count > 0) hamiltonian_period = kRarely;
  if (has_counts) hamiltonian_period = 1;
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
  plan.field = std::make_unique<Field>(level.process, plan.rows, level.ranges.values(), monitor,
                                       level.time_ranges.values());
  if (level.is_common) common_columns.push_back(first_column);
  plan.in_cells = drawn.size() == 0 && !level.is_common && level.process.method == Method::kNone &&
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
  Vector near_means;
  for (Index a = 0; a < model.first_axis(); ++a) {
    if (model.coupling_sd > 0 && is_fine_bend(*this, a, plan)) continue;
    if (is_constant_within(level, plan, [&](Index i) { return model.x(i, a); })) {
      plan.confounders.push_back({a, -1});
      if (model.coupling_sd > 0) plan.coupled.push_back(a);
      continue;
    }
    const Vector means = between_units(level, plan, column_of(model.x, a));
    if (means.empty()) continue;
    if (model.coupling_sd > 0) plan.coupled.push_back(a);
    if (!selections_of[a].empty()) continue;  // a species that lacks it could not take a shift
    plan.near_confounders.push_back(a);
    near_means.insert(near_means.end(), means.begin(), means.end());
  }
  add_axis_confounders(model, level, plan);
  plan.unit_means = Matrix(size_of(plan.rows), size_of(plan.near_confounders));
  std::copy(near_means.begin(), near_means.end(), plan.unit_means.data());
  for (Index other = 0; other < size_of(levels); ++other) {
    const auto unit = [&](Index i) { return model.levels[other].unit_of_row[i]; };
    // Reading the level in the cells is costly, but nothing else would part it from a common one.
    const bool is_out_of_reach = levels[other].in_cells && other != r && !level.is_common;
    if (is_out_of_reach || model.levels[other].is_common || !is_constant_within(level, plan, unit))
      continue;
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

Vector Community::tree_precisions(Index rho) const {
  Vector precisions = tree_variances(rho);
  for (double& value : precisions) value = 1 / value;
  return precisions;
}

double sampler_bytes(const Model& model, Index chains) {
  const auto rows = static_cast<double>(model.responses.blocks() * kBlockRows);
  const auto species = static_cast<double>(model.species());
  const auto predictors = static_cast<double>(model.predictors());
  double shared = rows * species + 4.0 * static_cast<double>(model.responses.values().size() +
                                                             model.responses.trials().size() +
                                                             model.responses.offsets().size());
  shared += 8 * rows * predictors + (model.tree.is_absent() ? 0 : 24 * species * species);
  for (const Level& level : model.levels)
    shared += Field::bytes(level.process, level.units(), level.range_count());
  shared += 8 * rows * static_cast<double>(model.axes.candidates.columns());
  const double sums = 4 * (species + predictors) * (predictors + 16) * (rows / 512 + 16);
  // Hamiltonian steps need the linear predictor, any curvatures, and a matrix for each unit.
  double steps = 0;
  for (Index j = 0; j < model.species() && steps == 0; ++j) {
    if (model.responses.family(j).stepping == Stepping::kHolds) continue;
    const double factors = predictors - static_cast<double>(model.covariates());
    steps = rows * (8 * species + 16 * factors * (factors + 4) + 200);
  }
  const Visits& visits = model.responses.visits();
  shared += static_cast<double>(visits.signs.size() + 4 * visits.design.size());
  if (visits.count > 0) steps += 4 * rows * species;
  if (!model.smooths.empty() || !model.selections.empty())
    steps += 8 * species * predictors * predictors;
  steps +=
      32 * std::pow(static_cast<double>(model.axes.count * model.axes.candidates.columns()), 2);
  return shared +
         static_cast<double>(chains) * (4 * rows * species + 32 * rows * predictors + sums + steps);
}

}  // namespace gannet::jsdm
