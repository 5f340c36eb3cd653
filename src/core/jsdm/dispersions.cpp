#include <algorithm>
#include <cmath>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// Variances stay within single precision.
constexpr double kLeastVariance = 1e-12, kMostVariance = 1e30;

// log(gamma(x + count) / gamma(x)), by Stirling's series once x is large. lgamma() is not
// thread-safe.
double log_rising(double x, double count) {
  double product = 1;
  for (; count > 0 && x < 12; x += 1, count -= 1) product *= x;
  const auto series = [](double y) {
    return (1.0 / 12 - (1.0 / 360 - 1 / (1260 * y * y)) / (y * y)) / y;
  };
  return std::log(product) + (x - 0.5) * std::log1p(count / x) + count * (std::log(x + count) - 1) +
         series(x + count) - series(x);
}

// A random-walk proposal on the log scale. Its SD is log-uniform, so it needs no tuning.
double random_factor(const SpeciesSummary& summary, RandomStream& random) {
  const double shortest = 2 / std::sqrt(static_cast<double>(summary.observed + 1));
  return std::exp(shortest * std::pow(2 / shortest, random.uniform()) * random.normal());
}

double log_prior_ratio(const GammaPrior& prior, double from, double to) {
  return prior.shape * std::log(to / from) - prior.rate * (to - from);
}

// Random-walk Metropolis. `gain` is the part of the log-likelihood ratio that depends on Z.
void update_size(Chain& chain, Index j, const DispersionTask& task, double gain,
                 RandomStream& random) {
  const Model& model = chain.community.model;
  gain += log_prior_ratio(model.size, task.size, task.new_size);
  for (const auto& [count, frequency] : model.responses.summary(j).positive_counts) {
    gain += static_cast<double>(frequency) *
            (log_rising(task.new_size, count) - log_rising(task.size, count));
  }
  if (task.new_size > 1e-6 && task.new_size < 1e9 && accepts(gain, random))
    chain.state.sizes[j] = task.new_size;
}

// A conjugate Gibbs draw. Given latent residuals a small variance hardly changes, so a family may
// interweave a non-centred Metropolis step (Yu and Meng 2011), which scales them with their SD.
// Residuals at missing cells always follow the SD.
void update_variance(Chain& chain, Index j, const DispersionTask& task, const DispersionSums& sums,
                     RandomStream& random) {
  const Model& model = chain.community.model;
  const GammaPrior& prior = model.precisions[j];
  double& variance = chain.state.variances[j];
  PendingScales& pending = chain.state.pending[j];
  if (properties_of(task.family).interweaves) {
    const double scaled = variance * task.residual_scale * task.residual_scale;
    if (accepts(sums.gain + log_prior_ratio(prior, 1 / variance, 1 / scaled), random))
      pending.observed = task.residual_scale;
  }
  const double shape = prior.shape + static_cast<double>(model.responses.summary(j).observed) / 2;
  const double rate = prior.rate + pending.observed * pending.observed * sums.squared_residuals / 2;
  const double drawn = std::clamp(rate / random.gamma(shape), kLeastVariance, kMostVariance);
  pending.missing = std::sqrt(drawn / variance);
  variance = drawn;
}

}  // namespace

void update_dispersions(Chain& chain) {
  if (!chain.community.has_dispersions) return;
  const Responses& responses = chain.community.model.responses;
  RandomStream random = chain.stream(Purpose::kCommunity, kDispersionStream);
  std::vector<DispersionTask> tasks;
  for (Index j = 0; j < responses.species(); ++j) {
    const double factor = random_factor(responses.summary(j), random), size = chain.state.sizes[j];
    tasks.push_back({responses.summary(j).family, responses.family(j).has_dispersion(),
                     static_cast<float>(std::sqrt(factor)), static_cast<float>(size),
                     static_cast<float>(size * factor)});
  }
  const std::vector<DispersionSums> sums =
      chain.cells.dispersion_sums(to_floats(chain.state.coefficients), tasks);
  for (Index j = 0; j < responses.species(); ++j) {
    if (responses.family(j).variance == Variance::kEstimated)
      update_variance(chain, j, tasks[j], sums[j], random);
    if (responses.family(j).has_size) update_size(chain, j, tasks[j], sums[j].gain, random);
  }
}

}  // namespace gannet::jsdm
