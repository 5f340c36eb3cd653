#include "jsdm/state.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jsdm/formulas/overrelaxation.hpp"

namespace gannet::jsdm {
namespace {

template <typename Value>
void set_columns(Chain& chain, Range columns, const Value& value) {
  const Responses& responses = chain.community.model.responses;
  Floats values(responses.blocks() * kBlockRows * columns.size());
  for (Index c = 0; c < columns.size(); ++c) {
    for (Index i = 0; i < responses.rows(); ++i)
      values[place_of(i, c, columns.size())] = static_cast<float>(value(i, c));
  }
  chain.cells.set_predictors(columns, values);
}

void start_species(const Community& community, State& state, RandomStream& random) {
  const Model& model = community.model;
  for (Index j = 0; j < model.species(); ++j) {
    const SpeciesSummary& summary = model.responses.summary(j);
    const FamilyProperties& family = model.responses.family(j);
    state.variances[j] = 1 / summary.most_trials;
    if (!family.has_latent && summary.variance > 0) state.variances[j] = summary.variance;
    const double spread = 0.1 * std::sqrt(state.variances[j]);
    for (Index c = 0; c < model.predictors(); ++c) {
      const double mean_square = c < model.covariates() ? community.covariate_gram(c, c) /
                                                              static_cast<double>(model.x.rows())
                                                        : 1;
      state.coefficients(j, c) = spread * random.normal() / std::sqrt(std::max(mean_square, 1.0));
      state.psi(j, c) = 1 / state.variances[j];
    }
    if (family.variance == Variance::kNone) state.variances[j] = 0;
    if (family.shape == Shape::kShares) state.sizes[j] = 1 / model.share_precision.rate;
    if (community.has_intercept && summary.observed > 0)
      state.coefficients(j, 0) += family.typical_predictor(summary) - summary.mean_offset;
  }
}

// Every selected covariate starts switched on, and each axis has about the variance 1.
void start_niches(const Community& community, State& state, RandomStream& random) {
  const Model& model = community.model;
  const Index species = model.species(), candidates = model.axes.candidates.columns();
  state.included = Matrix(species, size_of(model.selections));
  std::fill_n(state.included.data(), species * state.included.columns(), 1.0);
  state.dormant = Matrix(species, model.selections.empty() ? 0 : model.covariates());
  state.weights = state.weight_psi = Matrix(candidates, model.axes.count);
  state.weight_delta = Vector(model.axes.count, 1.0);
  for (Index h = 0; h < model.axes.count; ++h) {
    for (Index k = 0; k < candidates; ++k) {
      const double mean_square =
          community.candidate_gram(k, k) / static_cast<double>(model.x.rows());
      state.weight_psi(k, h) = static_cast<double>(candidates) * std::max(mean_square, 1.0);
      state.weights(k, h) = random.normal() / std::sqrt(state.weight_psi(k, h));
    }
  }
  for (const Index c : community.common_columns) {
    state.delta[c] = 4;
    for (Index j = 0; j < species; ++j)
      state.coefficients(j, c) = 0.5 / (model.niche_scales.empty() ? 1 : model.niche_scales[j]);
  }
}

}  // namespace

Vector coefficients_of(const State& state, Index species) {
  Vector theta(state.coefficients.columns());
  for (Index c = 0; c < size_of(theta); ++c) theta[c] = state.coefficients(species, c);
  return theta;
}

Vector taus_of(const Community& community, const State& state) {
  Vector taus(state.delta.size(), 1.0);
  for (Index r = 0; r < size_of(community.levels); ++r) {
    const Range columns = community.levels[r].columns;
    for (Index c = columns.begin; c < columns.end; ++c) {
      const bool is_own = c == columns.begin || community.model.levels[r].is_exchangeable;
      taus[c] = state.delta[c] * (is_own ? 1 : taus[c - 1]);
    }
  }
  return taus;
}

Matrix regressors_of(const Community& community, const State& state) {
  const Model& model = community.model;
  const Index species = model.species(), traits = model.traits.columns();
  Matrix regressors(species, state.gamma.columns());
  std::copy_n(model.traits.data(), species * traits, regressors.data());
  std::copy_n(column_of(state.coefficients, model.covariates()), species * model.coupled_factors(),
              column_of(regressors, traits));
  return regressors;
}

Matrix deviations_of(const Community& community, const State& state) {
  const Matrix traits = regressors_of(community, state);
  Matrix deviations = state.coefficients;
  add_scaled(deviations.data(), 1, state.dormant.data(),
             state.dormant.rows() * state.dormant.columns());
  for (Index a = 0; a < state.gamma.rows(); ++a) {
    for (Index t = 0; t < traits.columns(); ++t) {
      add_scaled(column_of(deviations, a), -state.gamma(a, t), column_of(traits, t), traits.rows());
    }
  }
  return deviations;
}

Matrix scores_of(const Chain& chain, Index level) {
  const LevelPlan& plan = chain.community.levels[level];
  if (!plan.in_cells) return chain.state.scores[level];
  const Floats predictors = chain.cells.predictors();
  Matrix scores(size_of(plan.rows), plan.columns.size());
  for (Index h = 0; h < scores.columns(); ++h) {
    for (Index u = 0; u < scores.rows(); ++u) {
      scores(u, h) = predictors[place_of(plan.first_row[u], plan.columns.begin + h,
                                         size_of(chain.state.delta))];
    }
  }
  return scores;
}

void expand_scores(Chain& chain, Index level) {
  const std::vector<Index>& units = chain.community.model.levels[level].unit_of_row;
  const Matrix& scores = chain.state.scores[level];
  set_columns(chain, chain.community.levels[level].columns,
              [&](Index i, Index h) { return scores(units[i], h); });
}

void set_scores(Chain& chain, Index level, Matrix scores) {
  chain.state.scores[level] = std::move(scores);
  expand_scores(chain, level);
  if (chain.community.levels[level].in_cells) chain.state.scores[level] = Matrix();
}

void expand_axes(Chain& chain) {
  const Model& model = chain.community.model;
  if (model.axes.count == 0) return;
  const Matrix axes = multiply(model.axes.candidates, chain.state.weights);
  set_columns(chain, {model.first_axis(), model.covariates()},
              [&](Index i, Index h) { return axes(i, h); });
}

void load_cells(Chain& chain) {
  const Matrix& x = chain.community.model.x;
  set_columns(chain, {0, x.columns()}, [&](Index i, Index a) { return x(i, a); });
  expand_axes(chain);
  for (Index r = 0; r < size_of(chain.community.levels); ++r)
    set_scores(chain, r, chain.state.scores[r]);
  load_detection(chain.community.model.responses, chain.state.detection, chain.cells);
}

State starting_state(const Community& community, std::uint32_t seed, Index chain) {
  const Model& model = community.model;
  RandomStream random(seed, Purpose::kStart, chain, 0);
  State state;
  state.psi = state.coefficients = Matrix(model.species(), model.predictors());
  state.gamma = Matrix(model.covariates(), model.traits.columns());
  state.v_inverse = Matrix::identity(model.covariates());
  state.rho = model.tree.rho.nearest(0.8 * random.uniform());
  state.curve_sds = Matrix(size_of(model.smooths), model.traits.columns());
  std::fill_n(state.curve_sds.data(), state.curve_sds.rows() * state.curve_sds.columns(), 1.0);
  if (community.describes_niches()) state.described = static_cast<const NicheDistribution&>(state);
  state.gamma = Matrix(model.covariates(), model.traits.columns() + model.coupled_factors());
  state.variances = state.sizes = Vector(model.species(), 1.0);
  state.pending.resize(model.species());
  state.delta = Vector(model.predictors(), 1.0);
  state.ranges.resize(model.covariates());
  start_species(community, state, random);
  start_niches(community, state, random);
  state.shapes = starting_shapes(model);
  state.detection = starting_detection(model.responses);
  for (const Level& level : model.levels) {
    Matrix& scores = state.scores.emplace_back(level.units(), level.factors);
    const Vector values = normals(scores.rows() * scores.columns(), random);
    std::copy(values.begin(), values.end(), scores.data());
    const double longest = level.ranges.values().back();
    const Index in_time = size_of(level.time_ranges.values()) / 2;
    state.ranges.insert(
        state.ranges.end(), level.factors,
        level.ranges.nearest(0.02 * longest) + in_time * size_of(level.ranges.values()));
  }
  return state;
}

}  // namespace gannet::jsdm
