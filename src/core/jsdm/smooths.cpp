// Penalised smooths. Each species' coefficients of a smooth are independent about their mean, with
// an SD that all species share. Most of them are little informed by the data, and so would pin that
// SD and their means. Non-centred steps (Yu and Meng 2011) therefore move both with the
// coefficients.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/require.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/masks.hpp"
#include "jsdm/species_likelihood.hpp"
#include "jsdm/steps.hpp"
#include "jsdm/trait_effects.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kLeastSd = 1e-4;  // below which V^-1 would swamp the other precisions

// Coefficient `columns[i]` of species j gains amounts(j, i) times parameter `parameters[i]`.
struct Directions {
  std::vector<Index> columns, parameters;
  Matrix amounts;
};

// One item, which is those parameters.
class DirectionDensity final : public NormalPriorDensity {
 public:
  DirectionDensity(Chain& chain, const SpeciesLikelihood& likelihood, Directions directions,
                   NormalTerms prior)
      : chain_(chain),
        likelihood_(likelihood),
        directions_(std::move(directions)),
        active_(directions_.amounts),
        species_{0, active_.rows()},
        size_(size_of(prior.gradient)) {
    const auto& [columns, parameters, amounts] = directions_;
    Vector curvatures(size_ * (size_ + 1) / 2);
    for (Index j = 0; j < amounts.rows(); ++j) {
      for (Index i = 0; i < size_of(columns); ++i) {
        if (!is_active(chain, j, columns[i])) active_(j, i) = 0;
        const Index first = parameters[i] * (parameters[i] + 1) / 2;
        for (Index l = 0; l <= i; ++l) {
          const double times = l < i && parameters[l] == parameters[i] ? 2 : 1;
          curvatures[first + parameters[l]] += times * active_(j, i) * active_(j, l) *
                                               likelihood.curvature(j, columns[i], columns[l]);
        }
      }
    }
    add_item(std::move(prior.precision), std::move(prior.gradient), curvatures.data(), "a smooth");
  }

  void take(const Matrix& steps) {
    likelihood_.take(species_, species_steps(active_, steps));
    const Matrix whole = species_steps(directions_.amounts, steps);
    for (Index j = 0; j < whole.columns(); ++j) add_to_coefficients(chain_, j, column_of(whole, j));
  }

 private:
  Matrix species_steps(const Matrix& amounts, const Matrix& steps) const {
    Matrix out(size_of(chain_.state.delta), amounts.rows());
    for (Index i = 0; i < amounts.columns(); ++i) {
      for (Index j = 0; j < amounts.rows(); ++j)
        out(directions_.columns[i], j) = amounts(j, i) * steps(directions_.parameters[i], 0);
    }
    return out;
  }

  Matrix data_gradient(const Matrix& steps) override {
    const Matrix by_species = likelihood_.gradient(species_, species_steps(active_, steps));
    Matrix out(size_, 1);
    for (Index i = 0; i < active_.columns(); ++i) {
      for (Index j = 0; j < active_.rows(); ++j)
        out(directions_.parameters[i], 0) += active_(j, i) * by_species(directions_.columns[i], j);
    }
    return out;
  }

  Vector data_gain(const Matrix& steps) override {
    const Vector gains = likelihood_.gain(species_, species_steps(active_, steps));
    return {std::accumulate(gains.begin(), gains.end(), 0.0)};
  }

  Chain& chain_;
  const SpeciesLikelihood& likelihood_;
  Directions directions_;  // whose parameters ascend
  Matrix active_;          // the amounts that reach the cells
  Range species_;
  Index size_;
};

void set_sd(Matrix& v_inverse, const std::vector<Index>& columns, double sd) {
  for (const Index a : columns) v_inverse(a, a) = 1 / (sd * sd);
}

// The deviations keep their standardised values. An SD may pass through 0, which turns them over.
void step_sds(Chain& chain, const SpeciesLikelihood& likelihood, RandomStream& random) {
  const Model& model = chain.community.model;
  const Index count = size_of(model.smooths);
  const Matrix deviations = deviations_of(chain.community, chain.state);
  Directions directions{
      {}, {}, Matrix(model.species(), model.covariates() - size_of(chain.community.unpenalised))};
  NormalTerms prior{Matrix(count, count), Vector(count)};
  Vector sds(count);
  for (Index s = 0; s < count; ++s) {
    sds[s] = 1 / std::sqrt(chain.state.v_inverse(model.smooths[s][0], model.smooths[s][0]));
    prior.precision(s, s) = 1 / (model.smooth_scale * model.smooth_scale);
    prior.gradient[s] = -sds[s] * prior.precision(s, s);
    for (const Index a : model.smooths[s]) {
      add_scaled(column_of(directions.amounts, size_of(directions.columns)), 1 / sds[s],
                 column_of(deviations, a), model.species());
      directions.columns.push_back(a);
      directions.parameters.push_back(s);
    }
  }
  DirectionDensity density(chain, likelihood, std::move(directions), std::move(prior));
  const Matrix steps = hamiltonian_steps(density, count, 1, random);
  add_scaled(sds.data(), 1, steps.data(), count);
  if (std::any_of(sds.begin(), sds.end(), [](double sd) { return std::abs(sd) < kLeastSd; }))
    return;
  density.take(steps);
  for (Index s = 0; s < count; ++s) set_sd(chain.state.v_inverse, model.smooths[s], sds[s]);
}

// Whether this entry of G or A is free, and the data say less of its coefficients than V does.
bool is_weak(const Chain& chain, const SpeciesLikelihood& likelihood, Index a, Index regressor) {
  const Model& model = chain.community.model;
  for (const LevelPlan& plan : chain.community.levels) {
    const Index h = regressor - model.coupling_of(plan.columns.begin);
    if (in_range(h, plan.columns.size()) &&
        std::find(plan.coupled.begin(), plan.coupled.end(), a) == plan.coupled.end())
      return false;
  }
  double total = 0;
  for (Index j = 0; j < model.species(); ++j) total += likelihood.curvature(j, a, a);
  return total < 4 * static_cast<double>(model.species()) * chain.state.v_inverse(a, a);
}

// One column of G or A. Well-informed entries are left out, since they need no such step, and it
// would undo the species' over-relaxation.
void step_means(Chain& chain, const SpeciesLikelihood& likelihood, RandomStream& random) {
  const Model& model = chain.community.model;
  const Index t =
      random.below(random.uniform() < 0.5 ? model.traits.columns() : chain.state.gamma.columns());
  std::vector<Index> columns;
  for (const std::vector<Index>& smooth : model.smooths) {
    for (const Index a : smooth) {
      if (is_weak(chain, likelihood, a, t)) columns.push_back(a);
    }
  }
  const Index count = size_of(columns);
  if (count == 0) return;
  Directions directions{columns, std::vector<Index>(count), Matrix(model.species(), count)};
  std::iota(directions.parameters.begin(), directions.parameters.end(), 0);
  const Vector regressor = copy_column(regressors_of(chain.community, chain.state), t);
  for (Index i = 0; i < count; ++i)
    std::copy(regressor.begin(), regressor.end(), column_of(directions.amounts, i));
  DirectionDensity density(chain, likelihood, std::move(directions),
                           gamma_prior(chain.community, chain.state, columns, t));
  const Matrix steps = hamiltonian_steps(density, count, 1, random);
  density.take(steps);
  for (Index i = 0; i < count; ++i) chain.state.gamma(columns[i], t) += steps(i, 0);
}

// Random-walk Metropolis on the log of the SD of so many normal values, whose prior is half normal.
double walk_sd(const Model& model, double sd, Index values, double squares, RandomStream& random) {
  const auto count = static_cast<double>(values);
  const auto log_density = [&](double at) {
    const double relative = at / model.smooth_scale;
    return (1 - count) * std::log(at) - (squares / (at * at) + relative * relative) / 2;
  };
  for (int step = 0; step < 8; ++step) {
    const double to = sd * std::exp(1.7 * random.normal() / std::sqrt(count));
    if (to >= kLeastSd && accepts(log_density(to) - log_density(sd), random)) sd = to;
  }
  return sd;
}

}  // namespace

void step_smooths(Chain& chain, const SpeciesLikelihood& likelihood, RandomStream& random) {
  if (chain.community.model.smooths.empty() || chain.state.sweeps < kAnnealingSweeps) return;
  step_sds(chain, likelihood, random);
  step_means(chain, likelihood, random);
}

void draw_smooth_sds(const Model& model, const Matrix& squares, NicheDistribution& niches,
                     RandomStream& random) {
  for (Index s = 0; s < size_of(model.smooths); ++s) {
    const std::vector<Index>& columns = model.smooths[s];
    double sum = 0;
    for (const Index a : columns) sum += squares(a, a);
    const double sd = 1 / std::sqrt(niches.v_inverse(columns[0], columns[0]));
    set_sd(niches.v_inverse, columns,
           walk_sd(model, sd, model.species() * size_of(columns), sum, random));
    for (Index t = 0; t < model.traits.columns(); ++t) {
      sum = 0;
      for (const Index a : columns) sum += niches.gamma(a, t) * niches.gamma(a, t);
      niches.curve_sds(s, t) =
          walk_sd(model, niches.curve_sds(s, t), size_of(columns), sum, random);
    }
  }
}

}  // namespace gannet::jsdm
