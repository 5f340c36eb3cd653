#include "jsdm/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "compute/dense.hpp"
#include "jsdm/family_simulation.hpp"
#include "spatial/neighbours.hpp"

namespace gannet::test {
namespace {

using jsdm::Family;
using spatial::Method;
using Engine = std::mt19937_64;

constexpr Index kCovariates = 3, kTraits = 2;
constexpr int kMostTrials = 5;
constexpr double kTimeScale = 0.5;

template <typename Entry>
Matrix tabulate(Index rows, Index columns, const Entry& entry) {
  Matrix a(rows, columns);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rows; ++i) a(i, j) = entry(i, j);
  }
  return a;
}

double wave(Index i, Index j) {
  return std::sin(static_cast<double>(1 + i * i * (2 * j + 3) + 5 * j));
}

Matrix normal_matrix(Index rows, Index columns, Engine& engine) {
  std::normal_distribution<double> normal;
  return tabulate(rows, columns, [&](Index, Index) { return normal(engine); });
}

double draw_gamma(const jsdm::GammaPrior& prior, Engine& engine) {
  return std::gamma_distribution<double>(prior.shape, 1 / prior.rate)(engine);
}

// The Lomax is drawn by inverting its distribution function.
double draw_dispersion(const jsdm::DispersionPrior& prior, Engine& engine) {
  if (!prior.is_lomax) return draw_gamma(prior, engine);
  const double u = std::uniform_real_distribution<double>(1e-9, 1 - 1e-9)(engine);
  return 1 / (prior.rate * (std::pow(u, -1 / prior.shape) - 1));
}

Matrix inverse_of(const Matrix& a) {
  const Matrix root = invert_lower_triangular(*cholesky(a));
  return multiply(transpose(root), root);
}

// Both grids have these weights.
const Vector kGridWeights{0.4, 0.1, 0.3, 0.2};
Index draw_index(Engine& engine) {
  return std::discrete_distribution<Index>(kGridWeights.begin(), kGridWeights.end())(engine);
}

// Pairs within fours.
Matrix tree_correlation(Index species) {
  return tabulate(species, species, [](Index i, Index j) {
    return (i / 4 == j / 4 ? 0.4 : 0) + (i / 2 == j / 2 ? 0.45 : 0) + (i == j ? 0.15 : 0);
  });
}

// Units are unequal, since the last takes what is left.
jsdm::Level make_level(const LevelDesign& design, Index rows) {
  jsdm::Level level{{}, design.factors, 5, {6, 2}, {6, 4}, {}, {}, {}};
  level.is_common = design.is_common;
  for (Index i = 0; i < rows; ++i)
    level.unit_of_row.push_back((rows - 1 - i) / design.rows_in_a_unit);
  if (design.method == Method::kNone) return level;
  level.process = {design.method,
                   {tabulate(level.units(), 2, wave), {}, 0},
                   {tabulate(3, 2, [](Index g, Index a) { return wave(g + 40, a); }), {}, 0},
                   2,
                   spatial::covariance_named(design.covariance)};
  level.ranges = {{0, 0.3, 1, 3}, kGridWeights};
  if (!design.has_time) return level;
  // Each place is visited twice, at two of three times.
  for (spatial::Places* places : {&level.process.units, &level.process.knots}) {
    const Matrix own = places->coords;
    places->time_scale = kTimeScale;
    places->coords = tabulate(own.rows(), 3, [&](Index u, Index a) {
      return a < 2 ? own(u / 2, a) : kTimeScale * static_cast<double>(u % 3);
    });
  }
  level.time_ranges = {{0, 0.5, 2, 6}, kGridWeights};
  return level;
}

void add_niche_terms(const CommunityDesign& design, jsdm::Model& model) {
  if (design.smooth_columns > 0) {
    model.smooths = {design.smooth_columns == 1 ? std::vector<Index>{1} : std::vector<Index>{1, 2}};
    model.smooth_scale = 0.5;
    const Index dense = kCovariates - design.smooth_columns;
    model.v_scale = tabulate(dense, dense, [](Index a, Index b) { return a == b ? 1.5 : 0.4; });
    const Matrix whole = model.gamma_precision;
    model.gamma_mean.resize(dense * kTraits);
    model.gamma_precision =
        tabulate(dense * kTraits, dense * kTraits, [&](Index a, Index b) { return whole(a, b); });
  }
  if (design.axes > 0) {
    // With two axes the candidates are constant within runs of 3 rows.
    const Index run = design.axes == 2 ? 3 : 1;
    model.axes = {
        design.axes,
        tabulate(design.rows, 3,
                 [&](Index i, Index k) { return wave((design.rows - 1 - i) / run, k + 3); }),
        std::vector<Index>(kCovariates - design.axes + 3),
        8,
        {6, 1},
        {6, 4}};
    std::iota(model.axes.places.begin(), model.axes.places.end(), 0);
    std::fill_n(column_of(model.x, model.first_axis()), design.rows * design.axes, 0.0);
  }
  if (!design.has_selections) return;
  const Index species = size_of(design.families);
  jsdm::Selection learned{{1}, {}, {}}, grouped{{1}, {{}, {}}, {0.7, 0.5}};
  if (design.axes == 0) grouped.columns = {2, 1};
  for (Index j = 0; j < species; ++j) {
    learned.groups.push_back({j});
    grouped.groups[j % 3 == 2 ? 1 : 0].push_back(j);
  }
  model.selections = {learned, grouped};
}

jsdm::Model make_model(const CommunityDesign& design) {
  const Index species = size_of(design.families);
  jsdm::Model model;
  // The second covariate is constant within runs of 3 rows.
  model.x = tabulate(design.rows, kCovariates, [&](Index i, Index a) {
    return static_cast<float>(a == 0 ? 1 : 0.3 + wave(a == 1 ? (design.rows - 1 - i) / 3 : i, a));
  });
  for (Index i = 0; i < design.rows && design.has_near_confounder; ++i)
    model.x(i, 2) = static_cast<float>(wave((design.rows - 1 - i) / 3, 5) + 0.3 * wave(i, 2));
  model.traits =
      tabulate(species, kTraits, [](Index j, Index t) { return t == 0 ? 1 : wave(j, 7); });
  if (design.has_tree) {
    const Spectrum spectrum = spectrum_of(tree_correlation(species));
    model.tree = {spectrum.vectors, spectrum.values, {{0, 0.4, 0.8, 1}, kGridWeights}};
  }
  model.gamma_mean = {-0.5, 0.3, 0, 0.2, -0.1, 0.4};
  model.gamma_precision = tabulate(6, 6, [&](Index a, Index b) {
    if (a != b) return design.has_diagonal_prior ? 0.0 : 1.0;
    return design.has_diagonal_prior && a < kCovariates ? 3.0 : 8.0;
  });
  model.v_scale =
      tabulate(kCovariates, kCovariates, [](Index a, Index b) { return a == b ? 1.5 : 0.4; });
  model.v_degrees = 10;
  add_niche_terms(design, model);
  model.fixed_variances = Vector(species, design.count_variance);
  model.precisions = std::vector<jsdm::DispersionPrior>(species, {{4, 1.5}, design.is_coupled});
  model.size = {{4, 2}, design.is_coupled};
  for (const LevelDesign& level : design.levels) {
    model.levels.push_back(make_level(level, design.rows));
    model.levels.back().first_delta.rate *= design.loading_scale * design.loading_scale;
    if (!design.has_heavy_tails) continue;
    model.levels.back().nu = 1.5;
    model.levels.back().later_delta.rate = 0.6;
  }
  if (design.is_coupled) {
    model.coupling_sd = 0.4;
    model.levels.back().is_exchangeable = true;
  }
  return model;
}

double draw_smooth_sd(const jsdm::Model& model, Engine& engine) {
  return model.smooth_scale * std::max(std::abs(std::normal_distribution<double>()(engine)), 3e-4);
}

// Any smooth starts at the second covariate.
void draw_trait_effects(const jsdm::Model& model, jsdm::State& state, Engine& engine) {
  const Index dense = model.v_scale.rows(), penalised = kCovariates - dense;
  const Matrix noise = multiply(*cholesky(inverse_of(model.gamma_precision)),
                                normal_matrix(dense * kTraits, 1, engine));
  state.curve_sds = tabulate(size_of(model.smooths), kTraits,
                             [&](Index, Index) { return draw_smooth_sd(model, engine); });
  state.gamma = tabulate(kCovariates, kTraits, [&](Index a, Index t) {
    if (a > 0 && a <= penalised) return state.curve_sds(0, t) * normal_matrix(1, 1, engine)(0, 0);
    const Index place = (a == 0 ? 0 : a - penalised) + t * dense;
    return model.gamma_mean[place] + noise(place, 0);
  });
}

void draw_niches(const jsdm::Model& model, jsdm::State& state, Engine& engine) {
  const Index species = model.traits.rows();
  draw_trait_effects(model, state, engine);
  const Matrix vectors =
      multiply(*cholesky(inverse_of(model.v_scale)),
               normal_matrix(model.v_scale.rows(), std::lround(model.v_degrees), engine));
  state.v_inverse = multiply(vectors, transpose(vectors));
  if (!model.smooths.empty()) {
    const double sd = draw_smooth_sd(model, engine);
    const Index last = model.smooths[0].back();
    const Matrix dense = state.v_inverse;
    state.v_inverse = tabulate(kCovariates, kCovariates, [&](Index a, Index b) {
      if ((a > 0 && a <= last) || (b > 0 && b <= last)) return a == b ? 1 / (sd * sd) : 0;
      return dense(a == 0 ? 0 : 1, b == 0 ? 0 : 1);
    });
  }
  Matrix deviations = multiply(normal_matrix(species, kCovariates, engine),
                               transpose(*cholesky(inverse_of(state.v_inverse))));
  if (!model.tree.is_absent()) {
    state.rho = draw_index(engine);
    const double rho = model.tree.rho.values()[state.rho];
    const Matrix tree = tree_correlation(species);
    const Matrix q =
        tabulate(species, species, [&](Index i, Index j) { return i == j ? 1 : rho * tree(i, j); });
    deviations = multiply(*cholesky(q), deviations);
  }
  const Matrix means = multiply(model.traits, transpose(state.gamma));
  state.coefficients = tabulate(species, model.predictors(), [&](Index j, Index a) {
    return a < kCovariates ? means(j, a) + deviations(j, a) : 0;
  });
}

// Fills in their columns of `predictors` too.
void draw_axes(const jsdm::Model& model, jsdm::State& state, Matrix& predictors, Engine& engine) {
  const jsdm::Axes& axes = model.axes;
  if (axes.count == 0) return;
  state.weights = state.weight_psi = normal_matrix(axes.candidates.columns(), axes.count, engine);
  double tau = 1;
  for (Index h = 0; h < axes.count; ++h) {
    tau *= state.weight_delta.emplace_back(
        draw_gamma(h == 0 ? axes.first_delta : axes.later_delta, engine));
    for (Index k = 0; k < state.weights.rows(); ++k) {
      state.weight_psi(k, h) = draw_gamma({axes.nu / 2, axes.nu / 2}, engine);
      state.weights(k, h) /= std::sqrt(tau * state.weight_psi(k, h));
      for (Index i = 0; i < predictors.rows(); ++i)
        predictors(i, model.first_axis() + h) += axes.candidates(i, k) * state.weights(k, h);
    }
  }
}

void draw_selections(const jsdm::Model& model, jsdm::State& state, Engine& engine) {
  if (model.selections.empty()) return;
  std::uniform_real_distribution<double> uniform;
  state.included = Matrix(state.psi.rows(), size_of(model.selections));
  state.dormant = Matrix(state.psi.rows(), kCovariates);
  for (Index s = 0; s < state.included.columns(); ++s) {
    const jsdm::Selection& selection = model.selections[s];
    const double learned = uniform(engine);
    for (Index g = 0; g < size_of(selection.groups); ++g) {
      const bool is_on =
          uniform(engine) < (selection.chances.empty() ? learned : selection.chances[g]);
      for (const Index j : selection.groups[g]) {
        state.included(j, s) = is_on ? 1 : 0;
        if (is_on) continue;
        for (const Index a : selection.columns)
          state.dormant(j, a) += std::exchange(state.coefficients(j, a), 0);
      }
    }
  }
}

// Adds its ranges to the state.
Matrix draw_factor(const jsdm::Level& level, jsdm::State& state, Engine& engine) {
  const double range =
      level.ranges
          .values()[state.ranges.emplace_back(level.ranges.is_fixed() ? 0 : draw_index(engine))];
  const Index in_time = level.time_ranges.is_fixed() ? 0 : draw_index(engine);
  state.ranges.back() += in_time * size_of(kGridWeights);
  Matrix factor = normal_matrix(level.units(), 1, engine);
  if (range > 0 || in_time > 0) {
    factor = multiply(*cholesky(dense_correlation(level.process, level.units(), range,
                                                  level.time_ranges.values()[in_time])),
                      factor);
  }
  return factor;
}

// Fills in the level's columns of `predictors` too.
void draw_level(const jsdm::Level& level, jsdm::State& state, Matrix& predictors, Engine& engine) {
  std::normal_distribution<double> normal;
  Matrix& scores = state.scores.emplace_back(level.units(), level.factors);
  double tau = 1;
  for (Index h = 0; h < level.factors; ++h) {
    const Index c = size_of(state.delta);
    const bool is_own = h == 0 || level.is_exchangeable;
    tau = (is_own ? 1 : tau) * state.delta.emplace_back(draw_gamma(
                                   is_own ? level.first_delta : level.later_delta, engine));
    for (Index j = 0; j < state.psi.rows(); ++j) {
      state.psi(j, c) = h > 0 && level.is_exchangeable
                            ? state.psi(j, c - 1)
                            : draw_gamma({level.nu / 2, level.nu / 2}, engine);
      state.coefficients(j, c) =
          level.is_common ? 1 / std::sqrt(tau) : normal(engine) / std::sqrt(tau * state.psi(j, c));
    }
    const Matrix factor = draw_factor(level, state, engine);
    for (Index u = 0; u < scores.rows(); ++u) scores(u, h) = factor(u, 0);
    for (Index i = 0; i < predictors.rows(); ++i)
      predictors(i, c) = scores(level.unit_of_row[i], h);
  }
}

// Whether under 40% of the covariate's variance lies within units. Both are sums over pairs of
// rows.
bool varies_between_units(const Matrix& x, Index a, const jsdm::Level& level) {
  const std::vector<Index>& units = level.unit_of_row;
  double within = 0, total = 0;
  for (Index i = 0; i < x.rows(); ++i) {
    const auto size = static_cast<double>(std::count(units.begin(), units.end(), units[i]));
    for (Index l = 0; l < i; ++l) {
      const double square = (x(i, a) - x(l, a)) * (x(i, a) - x(l, a));
      total += square / static_cast<double>(x.rows());
      if (units[i] == units[l]) within += square / size;
    }
  }
  return within <= 0.4 * total;
}

// Adds A to the state, and A Lambda to the niches.
void couple_niches(const jsdm::Model& model, jsdm::State& state, Engine& engine) {
  state.described = static_cast<const jsdm::NicheDistribution&>(state);
  const Matrix noise = normal_matrix(kCovariates, model.predictors(), engine), gamma = state.gamma;
  state.gamma =
      tabulate(kCovariates, kTraits + model.predictors() - kCovariates, [&](Index a, Index t) {
        return t < kTraits ? gamma(a, t) : model.coupling_sd * noise(a, t);
      });
  std::vector<const jsdm::Level*> levels(kCovariates);
  for (const jsdm::Level& level : model.levels) levels.insert(levels.end(), level.factors, &level);
  for (Index c = kCovariates; c < model.predictors(); ++c) {
    for (Index a = 0; a < kCovariates; ++a) {
      bool is_coupled = a < model.first_axis() && varies_between_units(model.x, a, *levels[c]);
      for (Index k = 0; k < model.axes.candidates.columns() && a >= model.first_axis(); ++k)
        is_coupled = is_coupled || varies_between_units(model.axes.candidates, k, *levels[c]);
      if (!is_coupled) state.gamma(a, kTraits + c - kCovariates) = 0;
      for (Index j = 0; j < state.psi.rows(); ++j)
        state.coefficients(j, a) +=
            state.gamma(a, kTraits + c - kCovariates) * state.coefficients(j, c);
    }
  }
}

double draw_response(Family family, double z, double size, Engine& engine) {
  if (family == kProbit || family == kOccupancy) return z > 0 ? 1 : 0;
  if (family == kNormal) return z;
  const double mean =
      std::exp(z) * (family == kNegativeBinomial ? draw_gamma({size, size}, engine) : 1);
  return static_cast<double>(std::poisson_distribution<Index>(mean)(engine));
}

// Turns the linear predictor `z` into the mean latent value of kMostTrials trials, and counts the
// successes among the first `trials`.
double draw_successes(double& z, double offset, double trials, Engine& engine) {
  std::normal_distribution<double> normal;
  const double link = z + offset;
  double successes = 0;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const double residual = normal(engine);
    successes += trial < trials && link + residual > 0 ? 1 : 0;
    z += residual / kMostTrials;
  }
  return successes;
}

double draw_variance(const jsdm::Model& model, Index j, Engine& engine) {
  const Family family = model.responses.summary(j).family;
  if (family == kProbit || family == kOrdinal || family == kOccupancy) return 1;
  if (family == kBinomial) return 1.0 / kMostTrials;
  if (family == kOrderedBeta || family == kPositiveCount) return 0;
  if (family == kNormal || family == kLognormalPoisson)
    return 1 / draw_dispersion(model.precisions[j], engine);
  return model.fixed_variances[j];
}

void draw_species(const CommunityDesign& design, Index j, World& world, Engine& engine) {
  std::normal_distribution<double> normal;
  const Family family = design.families[j];
  const double variance = world.state.variances.emplace_back(draw_variance(world.model, j, engine));
  jsdm::DispersionPrior prior =
      family == kOrderedBeta ? world.model.share_precision : world.model.size;
  if (family == kOrderedBeta) prior.rate += world.model.share_damping[j];
  const double size = world.state.sizes.emplace_back(draw_dispersion(prior, engine));
  Vector y(design.rows), offsets(design.is_ragged ? design.rows : 0), trials;
  for (Index i = 0; i < design.rows; ++i) {
    const double offset = design.is_ragged && j % 3 > 0 ? offsets[i] = 0.5 + wave(i, j) : 0;
    if (family == kBinomial) {
      trials.push_back(static_cast<double>(i < 2 ? kMostTrials : 1 + i % kMostTrials));
      y[i] = draw_successes(world.latent(i, j), offset, trials[i], engine);
    } else {
      world.latent(i, j) += std::sqrt(variance) * normal(engine);
      const double z = world.latent(i, j) + offset;
      y[i] = jsdm::properties_of(family).shape == jsdm::Shape::kNone
                 ? draw_response(family, z, size, engine)
                 : draw_shaped(world, j, z, engine);
    }
    if (design.is_ragged && j != 1 && (i + j) % 4 == 0)
      y[i] = std::numeric_limits<double>::quiet_NaN();
  }
  const Vector visits = family == kOccupancy ? draw_visits(world, j, y, engine) : Vector();
  world.model.responses.set_species(j, y, offsets, trials);
  if (family == kOccupancy) world.model.responses.set_visits(j, visits);
}

// Each unit in turn is its regression on its parents, plus an innovation.
Matrix neighbour_correlation(const spatial::Process& process, const Matrix& full) {
  Monitor monitor;
  const auto graph = spatial::NeighbourSearch(process.units).graph(process.neighbours, monitor);
  Matrix root(full.rows(), full.rows());
  for (const Index u : graph.order) {
    const std::vector<Index>& parents = graph.parents[u];
    const Index count = size_of(parents);
    const Matrix among =
        tabulate(count, count, [&](Index a, Index b) { return full(parents[a], parents[b]); });
    const Matrix with = tabulate(count, 1, [&](Index a, Index) { return full(parents[a], u); });
    const Matrix weights = count > 0 ? multiply(inverse_of(among), with) : with;
    root(u, u) = std::sqrt(1 - dot(weights.data(), with.data(), count));
    for (Index a = 0; a < count; ++a) {
      for (Index v = 0; v < full.rows(); ++v) root(u, v) += weights(a, 0) * root(parents[a], v);
    }
  }
  return multiply(root, transpose(root));
}

}  // namespace

Matrix dense_correlation(const spatial::Process& process, Index units, double range,
                         double time_range) {
  const auto matern = [&](double gap, double own_range) {
    if (own_range == 0) return gap == 0 ? 1.0 : 0.0;
    const double t = gap / own_range;
    const Vector polynomials{1, 1 + t, 1 + t + t * t / 3};
    return polynomials[process.covariance] * std::exp(-t);
  };
  const auto between = [&](const Matrix& a, const Matrix& b) {
    return tabulate(a.rows(), b.rows(), [&](Index i, Index j) {
      const double lag = a.columns() == 3 ? std::abs(a(i, 2) - b(j, 2)) / kTimeScale : 0;
      return matern(std::hypot(a(i, 0) - b(j, 0), a(i, 1) - b(j, 1)), range) *
             matern(lag, time_range);
    });
  };
  Matrix full = between(process.units.coords, process.units.coords);
  if (process.method == Method::kFull) return full;
  if (process.method == Method::kNearestNeighbours) return neighbour_correlation(process, full);
  const Matrix to_knots = between(process.units.coords, process.knots.coords);
  Matrix projected =
      multiply(multiply(to_knots, inverse_of(between(process.knots.coords, process.knots.coords))),
               transpose(to_knots));
  for (Index u = 0; u < units; ++u)
    projected(u, u) = std::max(1.0, projected(u, u) + spatial::kLeastOwnVariance);
  return projected;
}

World simulate_world(const CommunityDesign& design, Engine& engine) {
  World world{make_model(design), {}, {}};
  jsdm::State& state = world.state;
  world.model.responses = {design.rows, design.families, design.is_ragged};
  draw_niches(world.model, state, engine);
  state.psi = Matrix(state.coefficients.rows(), state.coefficients.columns());
  state.delta.resize(kCovariates, 1);
  state.ranges.resize(kCovariates);
  state.pending.resize(design.families.size());
  Matrix predictors = tabulate(design.rows, world.model.predictors(), [&](Index i, Index a) {
    return a < kCovariates ? world.model.x(i, a) : 0;
  });
  for (const jsdm::Level& level : world.model.levels) draw_level(level, state, predictors, engine);
  if (design.is_coupled) couple_niches(world.model, state, engine);
  draw_axes(world.model, state, predictors, engine);
  draw_selections(world.model, state, engine);
  world.latent = multiply(predictors, transpose(state.coefficients));
  draw_shapes_and_detection(world, engine);
  for (Index j = 0; j < size_of(design.families); ++j) draw_species(design, j, world, engine);
  return world;
}

LoadedChain::LoadedChain(const World& world, const Backend& backend, std::uint32_t seed)
    : community(world.model, monitor),
      cells(jsdm::make_cells(community.model.responses, world.model.predictors(), 1, backend)),
      chain{community, *cells[0], world.state, seed, 0, backend.threads} {
  community.gamma_period = 2;  // so that a few sweeps include that step
  // A fresh Z would hide the faults of other steps.
  if (!community.has_counts) community.hamiltonian_period = 0;
  chain.state.sweeps = jsdm::kSettlingSweeps + seed % 128;
  jsdm::load_cells(chain);
  chain.cells.set_latent(in_blocks(world.latent));
}

jsdm::Floats in_blocks(const Matrix& a) {
  jsdm::Floats values(divide_up(a.rows(), jsdm::kBlockRows) * jsdm::kBlockRows * a.columns());
  for (Index j = 0; j < a.columns(); ++j) {
    for (Index i = 0; i < a.rows(); ++i)
      values[jsdm::place_of(i, j, a.columns())] = static_cast<float>(a(i, j));
  }
  return values;
}

Matrix from_blocks(const jsdm::Floats& values, Index rows, Index columns) {
  return tabulate(rows, columns,
                  [&](Index i, Index j) { return values[jsdm::place_of(i, j, columns)]; });
}

Matrix latent_of(const jsdm::Cells& cells, Index rows, Index species) {
  Matrix latent;
  cells.lend_latent(
      [&](const jsdm::Floats& values) { latent = from_blocks(values, rows, species); });
  return latent;
}

}  // namespace gannet::test
