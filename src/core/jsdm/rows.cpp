// The latent values, and the factors of each level.
#include <algorithm>
#include <cmath>
#include <utility>

#include "jsdm/factor_scale.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// A new range halts the over-relaxation of its factor, so one is not proposed in every sweep.
constexpr Index kRangePeriod = 2;

std::vector<SpeciesTask> species_tasks(const Chain& chain) {
  const State& state = chain.state;
  const Responses& responses = chain.community.model.responses;
  std::vector<SpeciesTask> tasks;
  tasks.reserve(responses.species());
  for (Index j = 0; j < responses.species(); ++j) {
    const SpeciesSummary& summary = responses.summary(j);
    // Far from the posterior, over-relaxation would overshoot it.
    Index period = chain.community.species[j].period;
    if (chain.is_settling()) period = std::min(period, Index{1} << state.sweeps / 25);
    if (chain.has_hamiltonian_steps() && responses.family(j).stepping == Stepping::kIntegrates)
      period = 1;
    const PendingScales& pending = state.pending[j];
    tasks.push_back({summary.family, summary.observed < responses.rows(), state.sweeps < 5,
                     static_cast<std::uint32_t>(state.sweeps + j),
                     static_cast<std::uint32_t>(period - 1),
                     static_cast<float>(std::sqrt(state.variances[j])),
                     responses.family(j).has_size ? static_cast<float>(state.sizes[j]) : 0,
                     static_cast<float>(pending.value), static_cast<float>(pending.observed),
                     static_cast<float>(pending.missing), static_cast<float>(summary.most_trials),
                     static_cast<float>(pending.free_below),
                     thresholds_of(chain.community.model, state.shapes, j)});
  }
  return tasks;
}

// What a row's Z says of its predictors: their log-likelihood has gradient weighted' z - precision
// w.
struct RowInformation {
  Matrix weighted;  // the coefficients over their species' variances
  Matrix precision;
  Matrix noisy;  // the part of it that adds noise
};

RowInformation row_information(const Chain& chain) {
  const Matrix& coefficients = chain.state.coefficients;
  Vector precisions(coefficients.rows()), noisy(coefficients.rows());
  for (Index j = 0; j < coefficients.rows(); ++j) {
    precisions[j] = 1 / chain.state.variances[j];
    noisy[j] =
        precisions[j] * (chain.state.sweeps < 25 ? 1 : chain.community.species[j].noise_share);
  }
  const bool has_noise = largest_magnitude(noisy) > 0;
  RowInformation information{coefficients, weighted_gram(coefficients, precisions),
                             has_noise ? weighted_gram(coefficients, noisy)
                                       : Matrix(coefficients.columns(), coefficients.columns())};
  for (Index c = 0; c < coefficients.columns(); ++c) {
    for (Index j = 0; j < coefficients.rows(); ++j) information.weighted(j, c) *= precisions[j];
  }
  return information;
}

struct RowMaps {
  Matrix from_latent, from_predictors, from_noise;
};

// The update of overrelaxation.hpp is linear in a row's Z, predictors and noise.
void map_drawn_level(const RowInformation& information, Range drawn, RowMaps& maps) {
  const Index count = drawn.size();
  Matrix implicit = Matrix::identity(count), noise = Matrix::identity(count);
  for (Index h = 0; h < count; ++h) {
    for (Index l = 0; l < count; ++l) {
      noise(l, h) += information.noisy(drawn.begin + l, drawn.begin + h);
      implicit(l, h) =
          (implicit(l, h) + information.precision(drawn.begin + l, drawn.begin + h) + noise(l, h)) /
          2;
    }
  }
  factorise_or_fail(implicit, "the factors");
  factorise_or_fail(noise, "the factors");
  for (Index h = 0; h < count; ++h) {
    Vector unit(count);
    unit[h] = 1;
    const Vector row = solved(implicit, unit);
    for (Index l = 0; l < count; ++l) {
      const Index c = drawn.begin + l;
      add_scaled(column_of(maps.from_latent, h), row[l], column_of(information.weighted, c),
                 maps.from_latent.rows());
      add_scaled(column_of(maps.from_predictors, h), -row[l], column_of(information.precision, c),
                 maps.from_predictors.rows());
      maps.from_predictors(c, h) += unit[l] - row[l];
      maps.from_noise(l, h) = dot(&row[l], column_of(noise, l) + l, count - l);
    }
  }
}

void add_maps(const Community& community, const RowInformation& information, SweepTask& task) {
  const Index drawn = community.drawn.size(), outputs = drawn + community.reported;
  const Index species = information.weighted.rows(), predictors = information.weighted.columns();
  RowMaps maps{Matrix(species, outputs), Matrix(predictors, outputs), Matrix(drawn, drawn)};
  map_drawn_level(information, community.drawn, maps);
  for (const LevelPlan& plan : community.levels) {
    for (Index h = 0; h < plan.columns.size() && !plan.in_cells; ++h) {
      const Index output = drawn + plan.first_reported + h, c = plan.columns.begin + h;
      add_scaled(column_of(maps.from_latent, output), 1, column_of(information.weighted, c),
                 species);
      add_scaled(column_of(maps.from_predictors, output), -1, column_of(information.precision, c),
                 predictors);
    }
  }
  task.drawn = community.drawn;
  task.reported = community.reported;
  task.from_latent = to_floats(maps.from_latent);
  task.from_predictors = to_floats(maps.from_predictors);
  task.from_noise = to_floats(maps.from_noise);
}

// Metropolis-Hastings on a factor together with its range and its loadings' scale, since given the
// factor they hardly change. Gives the t of FactorScale, which x has already taken.
double update_range(Chain& chain, Index r, Index column, const FactorLikelihood& likelihood,
                    Vector& x, RandomStream& random) {
  const Field& field = *chain.community.levels[r].field;
  Index& range = chain.state.ranges[column];
  const FactorScale scale(chain, r, column, chain.state.sweeps >= kAnnealingSweeps);
  const FactorScale::Proposal proposal = scale.propose(random);
  if (!std::isfinite(proposal.log_ratio) || (proposal.range == range && proposal.t == 0)) return 0;
  FactorLikelihood scaled = likelihood;
  const double growth = std::exp(-proposal.t / 2);
  scaled.precision *= growth * growth;
  for (double& value : scaled.linear) value *= growth;
  const auto from = field.at(range), to = field.at(proposal.range);
  Vector moved = to->propose(scaled, from->carried(x), random);
  if (!accepts(proposal.log_ratio + to->log_weight(scaled, moved) - from->log_weight(likelihood, x),
               random))
    return 0;
  range = proposal.range;
  x = std::move(moved);
  scale.apply(proposal.t);
  return proposal.t;
}

// Over-relaxed Gibbs for each factor in turn. `changes` has a column for each reported factor: its
// change in each row so far.
void update_level(Chain& chain, Index r, const RowInformation& information, const Floats& gradients,
                  Matrix& changes, std::vector<Index>& changed_columns, RandomStream& random) {
  const LevelPlan& plan = chain.community.levels[r];
  const std::vector<Index>& units = chain.community.model.levels[r].unit_of_row;
  Matrix& scores = chain.state.scores[r];
  Vector gradient(units.size());
  for (Index h = 0; h < scores.columns(); ++h) {
    const Index c = plan.columns.begin + h, output = plan.first_reported + h;
    for (Index i = 0; i < size_of(units); ++i)
      gradient[i] = gradients[place_of(i, output, changes.columns())];
    for (Index earlier = 0; earlier < output; ++earlier) {
      add_scaled(gradient.data(), -information.precision(changed_columns[earlier], c),
                 column_of(changes, earlier), size_of(units));
    }
    const double precision = information.precision(c, c);
    Vector x = copy_column(scores, h);
    FactorLikelihood likelihood{plan.rows, precision, x,
                                precision > 0 ? information.noisy(c, c) / precision : 1};
    for (Index u = 0; u < size_of(x); ++u) likelihood.linear[u] *= precision * plan.rows[u];
    for (Index i = 0; i < size_of(units); ++i) likelihood.linear[units[i]] += gradient[i];
    plan.field->at(chain.state.ranges[c])->overrelax(likelihood, x, random);
    const bool is_turn = (chain.state.sweeps + h) % kRangePeriod == 0;
    // `information` has the old loadings, so the changes are measured by those.
    const double growth =
        is_turn ? std::exp(-update_range(chain, r, c, likelihood, x, random) / 2) : 1;
    for (Index i = 0; i < size_of(units); ++i)
      changes(i, output) = growth * x[units[i]] - scores(units[i], h);
    changed_columns.push_back(c);
    std::copy(x.begin(), x.end(), column_of(scores, h));
  }
  expand_scores(chain, r);
}

}  // namespace

void update_rows(Chain& chain) {
  const Community& community = chain.community;
  SweepTask task;
  task.coefficients = to_floats(chain.state.coefficients);
  task.species = species_tasks(chain);
  task.address = {chain.seed, static_cast<std::uint32_t>(Purpose::kCell),
                  static_cast<std::uint32_t>(chain.number),
                  static_cast<std::uint32_t>(chain.state.sweeps)};
  std::fill(chain.state.pending.begin(), chain.state.pending.end(), PendingScales{});
  if (!chain.is_gaussian()) {
    if (largest_magnitude(chain.state.variances) > 0) chain.cells.sweep(task);
    return;
  }
  const RowInformation information = row_information(chain);
  add_maps(community, information, task);
  const Floats gradients = chain.cells.sweep(task);
  RandomStream random = chain.stream(Purpose::kCommunity, kRowStream);
  Matrix changes(community.model.responses.rows(), community.reported);
  std::vector<Index> changed_columns;
  for (Index r = 0; r < size_of(community.levels); ++r) {
    if (!community.levels[r].in_cells)
      update_level(chain, r, information, gradients, changes, changed_columns, random);
  }
}

Sums sums_of(Chain& chain) {
  Sums sums = chain.cells.sums();
  const Matrix& exact = chain.community.covariate_gram;
  const Index fixed = chain.community.model.first_axis();
  for (Index a = 0; a < fixed; ++a)
    std::copy_n(column_of(exact, a), fixed, column_of(sums.gram, a));
  // Factors may be collinear, as when they outnumber the units, and rounding must not make that
  // worse.
  for (Index c = fixed; c < sums.gram.rows(); ++c) sums.gram(c, c) *= 1 + 4e-6;
  for (Index j = 0; j < size_of(sums.squares); ++j) {
    const double scale = chain.state.pending[j].value;
    sums.squares[j] *= scale * scale;
    for (Index c = 0; c < sums.cross.rows(); ++c) sums.cross(c, j) *= scale;
  }
  return sums;
}

}  // namespace gannet::jsdm
