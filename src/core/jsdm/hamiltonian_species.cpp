// Hamiltonian steps for the species' coefficients, which Z would pin in a Gibbs step.
#include <algorithm>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kEntriesAtOnce = Index{1} << 16U;  // of the species' matrices

// Some consecutive species, which must be independent given the rest.
class SpeciesDensity final : public NormalPriorDensity {
 public:
  SpeciesDensity(Cells& cells, const SpeciesPriors& priors, Range species, const Matrix& curvatures,
                 Index first)
      : cells_(cells), species_(species) {
    for (Index j = species.begin; j < species.end; ++j)
      add_item(priors.precision(j), priors.gradient(j), column_of(curvatures, j - first),
               "a species' coefficients");
  }

  void take(const Matrix& steps) {
    cells_.query_species(Query::kTakeStep, species_, to_floats(steps));
    note_steps(steps);
  }

 private:
  Matrix data_gradient(const Matrix& steps) override {
    return cells_.query_species(Query::kDerivative, species_, to_floats(steps));
  }
  Vector data_gain(const Matrix& steps) override {
    const Matrix gains = cells_.query_species(Query::kGain, species_, to_floats(steps));
    return {gains.data(), gains.data() + steps.columns()};
  }

  Cells& cells_;
  Range species_;
};

// Random-walk Metropolis on a multiple of all a species' coefficients. That moves the predictor
// most where the likelihood is flat, which mean curvatures do not show.
Matrix scaling_steps(const Chain& chain, StepDensity& density, Range species,
                     RandomStream& random) {
  const Index predictors = size_of(chain.state.delta);
  Matrix steps(predictors, species.size());
  Vector logs = normals(species.size(), random);
  for (Index i = 0; i < species.size(); ++i) {
    const SpeciesSummary& summary = chain.community.model.responses.summary(species.begin + i);
    logs[i] *= 1.2 / std::sqrt(static_cast<double>(
                         std::min(summary.present, summary.observed - summary.present) + 10));
    for (Index c = 0; c < predictors; ++c)
      steps(c, i) = std::expm1(logs[i]) * chain.state.coefficients(species.begin + i, c);
  }
  const Vector gains = density.gain(steps);
  for (Index i = 0; i < species.size(); ++i) {
    if (!accepts(gains[i] + static_cast<double>(predictors) * logs[i], random))
      std::fill_n(column_of(steps, i), predictors, 0.0);
  }
  return steps;
}

// With a tree, one species at a time.
void step_species(Chain& chain, SpeciesPriors& priors, Range species, RandomStream& random) {
  const Matrix curvatures = chain.cells.query_species(Query::kCurvature, species, {});
  const Index predictors = size_of(chain.state.delta);
  const Index together = chain.community.model.tree.is_absent() ? species.size() : 1;
  for (Index first = species.begin; first < species.end; first += together) {
    const Range own{first, first + together};
    SpeciesDensity density(chain.cells, priors, own, curvatures, species.begin);
    const auto take = [&](const Matrix& steps) {
      density.take(steps);
      for (Index i = 0; i < together; ++i) {
        for (Index c = 0; c < predictors; ++c)
          chain.state.coefficients(first + i, c) += steps(c, i);
        priors.moved(first + i, column_of(steps, i));
      }
    };
    take(hamiltonian_steps(density, predictors, together, random));
    if (!chain.community.has_counts) take(scaling_steps(chain, density, own, random));
  }
}

// Zeros have curvature too, which the counts of a rare species would not show in every direction.
std::vector<StepTask> step_tasks(const Chain& chain) {
  std::vector<StepTask> tasks;
  const Index sweeps = chain.state.sweeps, round = sweeps / chain.community.hamiltonian_period;
  const float rate =
      sweeps < chain.community.model.learning_sweeps ? 1.5F / static_cast<float>(round + 3) : 0;
  for (Index j = 0; j < size_of(chain.state.variances); ++j) {
    const SpeciesSummary& summary = chain.community.model.responses.summary(j);
    const double variance = chain.state.variances[j], size = chain.state.sizes[j];
    const double prevalence =
        (static_cast<double>(summary.present) + 0.5) / static_cast<double>(summary.observed + 1);
    const double most =
        1 / (1 + variance + (properties_of(summary.family).has_size ? 1 / size : 0));
    tasks.push_back({summary.family, static_cast<float>(variance), static_cast<float>(size),
                     static_cast<float>(0.3 * std::min(prevalence, most)),
                     properties_of(summary.family).learns_curvatures() ? rate : 0,
                     thresholds_of(chain.community.model, chain.state.shapes, j)});
  }
  return tasks;
}

// A normal species needs them only if imputed cells would pin it, as they would a hurdle's amount.
bool takes_steps(const Responses& responses, Index species) {
  return responses.family(species).stepping != Stepping::kHolds ||
         2 * responses.summary(species).observed < responses.rows();
}

}  // namespace

void update_hamiltonian(Chain& chain) {
  const Responses& responses = chain.community.model.responses;
  RandomStream random = chain.stream(Purpose::kCommunity, kHamiltonianStream);
  chain.cells.start_steps(to_floats(chain.state.coefficients), step_tasks(chain));
  for (Index r = 0; r < size_of(chain.community.levels); ++r) {
    const Index period = chain.community.levels[r].hamiltonian_period;
    if (period > 0 && chain.state.sweeps % period == 0) step_factors(chain, r, random);
    step_shifts(chain, r, random);
    swap_late_factors(chain, r, random);
  }
  SpeciesPriors priors(chain);
  const Index predictors = size_of(chain.state.delta);
  const Index most = std::max<Index>(kEntriesAtOnce / (predictors * predictors), 12);
  for (Index first = 0, end = 0; first < responses.species(); first = std::max(end, first + 1)) {
    end = first;
    while (end < std::min(first + most, responses.species()) && takes_steps(responses, end)) ++end;
    if (end > first) step_species(chain, priors, {first, end}, random);
  }
}

}  // namespace gannet::jsdm
