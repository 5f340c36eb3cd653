// Hamiltonian steps for the species' coefficients, which Z would pin in a Gibbs step.
#include <algorithm>
#include <optional>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/masks.hpp"
#include "jsdm/species_likelihood.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

constexpr Index kEntriesAtOnce = Index{1} << 16U;  // of the species' matrices

// Some consecutive species, which must be independent given the rest.
class SpeciesDensity final : public NormalPriorDensity {
 public:
  SpeciesDensity(const Chain& chain, const SpeciesPriors& priors, Range species,
                 const Matrix& curvatures, Index first)
      : cells_(chain.cells), species_(species) {
    for (Index j = species.begin; j < species.end; ++j) {
      Vector own = copy_column(curvatures, j - first);
      if (chain.community.has_masks()) mask_species(chain, j, own);
      add_item(priors.precision(j), priors.gradient(j), own.data(), "a species' coefficients");
    }
  }

  void take(const Matrix& steps) {
    ask(Query::kTakeStep, steps);
    note_steps(steps);
  }

 private:
  // As masked_precision() does.
  void mask_species(const Chain& chain, Index j, Vector& curvatures) {
    const Vector mask = mask_of(chain, j);
    masks_.insert(masks_.end(), mask.begin(), mask.end());
    for (Index a = 0, at = 0; a < size_of(mask); ++a) {
      for (Index b = 0; b <= a; ++b) curvatures[at++] *= mask[a] * mask[b];
      if (chain.community.is_common(a)) curvatures[at - 1] = 1;
    }
  }

  Matrix masked(Matrix values) const {
    for (Index i = 0; i < size_of(masks_); ++i) values.data()[i] *= masks_[i];
    return values;
  }

  Matrix ask(Query query, const Matrix& steps) {
    return cells_.query_species(query, species_, to_floats(masked(steps)));
  }

  Matrix data_gradient(const Matrix& steps) override {
    return masked(ask(Query::kDerivative, steps));
  }
  Vector data_gain(const Matrix& steps) override {
    const Matrix gains = ask(Query::kGain, steps);
    return {gains.data(), gains.data() + steps.columns()};
  }

  Cells& cells_;
  Range species_;
  Vector masks_;  // end to end, if the community has any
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
    add_scaled(column_of(steps, i), std::expm1(logs[i]),
               whole_coefficients(chain.state, species.begin + i).data(), predictors);
  }
  const Vector gains = density.gain(steps);
  const Index scaled = predictors - size_of(chain.community.common_columns);
  for (Index i = 0; i < species.size(); ++i) {
    if (!accepts(gains[i] + static_cast<double>(scaled) * logs[i], random))
      std::fill_n(column_of(steps, i), predictors, 0.0);
  }
  return steps;
}

// With a tree, one species at a time.
void step_species(Chain& chain, SpeciesPriors& priors, Range species, const Matrix& curvatures,
                  RandomStream& random) {
  const Index predictors = size_of(chain.state.delta);
  const Index together = chain.community.model.tree.is_absent() ? species.size() : 1;
  for (Index first = species.begin; first < species.end; first += together) {
    const Range own{first, first + together};
    SpeciesDensity density(chain, priors, own, curvatures, species.begin);
    const auto take = [&](const Matrix& steps) {
      density.take(steps);
      for (Index i = 0; i < together; ++i) {
        add_to_coefficients(chain, first + i, column_of(steps, i));
        priors.moved(first + i, column_of(steps, i));
      }
    };
    // A family without a variance has no Gibbs steps to bring it near.
    take(hamiltonian_steps(density, predictors, together, random,
                           chain.is_settling() && chain.community.has_shapes));
    if (!chain.community.has_counts) take(scaling_steps(chain, density, own, random));
  }
}

// A normal species needs them only if imputed cells would pin it, as they would a hurdle's amount.
bool takes_steps(const Responses& responses, Index species) {
  return responses.family(species).stepping != Stepping::kHolds ||
         2 * responses.summary(species).observed < responses.rows();
}

}  // namespace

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
  step_axes(chain, random);
  std::optional<SpeciesLikelihood> likelihood;
  if (!chain.community.model.smooths.empty() || !chain.community.model.selections.empty()) {
    step_smooths(chain, likelihood.emplace(chain), random);
    step_selections(chain, *likelihood, random);
  }
  SpeciesPriors priors(chain);
  const Index predictors = size_of(chain.state.delta);
  const Index most = std::max<Index>(kEntriesAtOnce / (predictors * predictors), 12);
  for (Index first = 0, end = 0; first < responses.species(); first = std::max(end, first + 1)) {
    end = first;
    while (end < std::min(first + most, responses.species()) && takes_steps(responses, end)) ++end;
    if (end == first) continue;
    step_species(chain, priors, {first, end},
                 likelihood ? copy_columns(likelihood->packed_curvatures(), first, end - first)
                            : chain.cells.query_species(Query::kCurvature, {first, end}, {}),
                 random);
  }
}

}  // namespace gannet::jsdm
