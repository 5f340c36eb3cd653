// The variances of the residuals, and the sizes of negative binomials.
#include <algorithm>
#include <cmath>
#include <optional>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/size_terms.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

struct SpreadProposal {
  double factor;     // of the variance
  double log_ratio;  // of the proposal's densities, on the log scale
};

// A random walk for the variance of a log mean, or one over a size. Poisson noise hides an SD
// below some knee, so the walk is on asinh(SD / knee), and is reflected at 0. Its step is
// log-uniform, so it needs no tuning.
SpreadProposal propose_spread(const SpeciesSummary& summary, double variance,
                              RandomStream& random) {
  const auto present = static_cast<double>(summary.present + 1);
  const double knee =
      std::sqrt(present / (std::abs(summary.mean) * static_cast<double>(summary.observed) + 1)) / 2;
  const double shortest = 1.2 / std::sqrt(present + 2),
               from = std::asinh(std::sqrt(variance) / knee);
  // Steps near 0 would be wasted (Yang and Rodriguez 2013).
  const double step = shortest * std::pow(1 / shortest, random.uniform() * random.uniform()) *
                      (random.uniform() < 0.5 ? -1 : 1) * (1 + 0.3 * random.normal());
  const double to = std::abs(from + step), ratio = std::sinh(to) / std::sinh(from);
  return {ratio * ratio, std::log(std::tanh(from) / std::tanh(to))};
}

// A pass over the cells for each of two rounds. Sizes take a step of random-walk Metropolis in
// each. Variances take a conjugate Gibbs draw in the first. Given latent residuals a variance may
// hardly change, so in the second a family may interweave a partly non-centred step (Yu and Meng
// 2011).
class DispersionRound {
 public:
  DispersionRound(Chain& chain, bool is_first, RandomStream& random)
      : chain_(chain),
        model_(chain.community.model),
        is_first_(is_first),
        random_(random),
        tasks_(model_.species()),
        log_ratios_(tasks_.size()) {}

  void run() {
    for (Index j = 0; j < model_.species(); ++j) propose(j);
    if (std::none_of(tasks_.begin(), tasks_.end(),
                     [](const DispersionTask& task) { return task.is_wanted; }))
      return;
    const std::vector<DispersionSums> sums =
        chain_.cells.dispersion_sums(to_floats(chain_.state.coefficients), tasks_);
    for (Index j = 0; j < model_.species(); ++j) {
      if (!tasks_[j].is_wanted) continue;
      if (model_.responses.family(j).has_size) {
        step_size(j, sums[j].gain + log_ratios_[j]);
      } else if (is_first_) {
        draw_variance(j, sums[j].squared_residuals);
      } else {
        step_variance(j, sums[j].gain + log_ratios_[j]);
      }
    }
  }

 private:
  // A rare species' mean trades against a large variance, so half of the steps scale its
  // coefficients too.
  void propose(Index j) {
    const FamilyProperties& family = model_.responses.family(j);
    const SpeciesSummary& summary = model_.responses.summary(j);
    if (!family.has_dispersion()) return;
    if (!family.has_size &&
        !(is_first_ ? family.variance == Variance::kEstimated : family.interweaves))
      return;
    const double size = chain_.state.sizes[j], variance = chain_.state.variances[j];
    SpreadProposal proposal{1, 0};
    if (family.has_size || !is_first_)
      proposal = propose_spread(summary, family.has_size ? 1 / size : variance, random_);
    log_ratios_[j] = proposal.log_ratio;
    DispersionTask& task = tasks_[j];
    task = {summary.family,
            true,
            static_cast<float>(variance),
            1,
            1,
            0,
            0,
            static_cast<float>(size),
            static_cast<float>(size / proposal.factor)};
    if (family.has_size || is_first_) return;
    task.residual_scale = static_cast<float>(std::sqrt(proposal.factor));
    task.log_residual_scale = std::log(task.residual_scale);
    task.free_below = static_cast<float>(0.5 + 1 / (variance * task.residual_scale));
    const bool is_rare =
        2 * summary.present < summary.observed && std::abs(summary.mean_offset) < 2;
    if (is_rare && variance * task.residual_scale > 1.5 && random_.uniform() < 0.5)
      task.mean_scale = task.residual_scale;
  }

  void step_size(Index j, double gain) {
    const double from = tasks_[j].size, to = tasks_[j].new_size;
    if (!(to > 1e-6 && to < 1e9)) return;
    gain += model_.size.log_ratio(from, to) + rising_gain(model_.responses.summary(j), from, to);
    if (accepts(gain, random_)) chain_.state.sizes[j] = to;
  }

  // Residuals at missing cells follow the SD.
  void draw_variance(Index j, double squares) {
    const DispersionPrior& prior = model_.precisions[j];
    double& variance = chain_.state.variances[j];
    const double rate = prior.is_lomax
                            ? random_.gamma(prior.shape + 1) / (1 / variance + 1 / prior.rate)
                            : prior.rate;
    const double shape =
        prior.shape + static_cast<double>(model_.responses.summary(j).observed) / 2;
    const double drawn =
        std::clamp((rate + squares / 2) / random_.gamma(shape), kLeastVariance, kMostVariance);
    chain_.state.pending[j].missing = std::sqrt(drawn / variance);
    variance = drawn;
  }

  void step_variance(Index j, double gain) {
    const DispersionTask& task = tasks_[j];
    State& state = chain_.state;
    const double to = state.variances[j] * task.residual_scale * task.residual_scale;
    gain += model_.precisions[j].log_ratio(1 / state.variances[j], 1 / to);
    if (task.mean_scale != 1) {
      if (!priors_) priors_.emplace(chain_);
      gain += priors_->scaling(j).gain(task.mean_scale) +
              static_cast<double>(state.delta.size()) * task.log_residual_scale;
    }
    if (!(to > kLeastVariance && to < kMostVariance) || !accepts(gain, random_)) return;
    state.variances[j] = to;
    state.pending[j] = {task.mean_scale, task.residual_scale / task.mean_scale, 1, task.free_below};
    if (priors_) priors_->scale(state, j, task.mean_scale);
  }

  Chain& chain_;
  const Model& model_;
  bool is_first_;
  RandomStream& random_;
  std::vector<DispersionTask> tasks_;
  Vector log_ratios_;
  std::optional<SpeciesPriors> priors_;
};

}  // namespace

void update_dispersions(Chain& chain) {
  if (!chain.community.has_dispersions) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kDispersionStream);
  for (const bool is_first : {true, false}) DispersionRound(chain, is_first, random).run();
}

}  // namespace gannet::jsdm
