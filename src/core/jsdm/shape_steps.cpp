// Thresholds, and the sizes of shares and of truncated counts. They move by random-walk Metropolis
// on the responses' own likelihood (Cowles 1996), since Z would pin them. Each trades against the
// species' intercept or its scale, so the proposals move those too.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/dense.hpp"
#include "compute/special.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/size_terms.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// Single precision cannot tell closer thresholds apart.
constexpr double kLeastGap = 1e-4, kMostGap = 60;

struct Proposal {
  Vector thresholds;
  double size;
  double scale = 1, shift = 0;  // of the species' coefficients, and of its intercept
  double log_ratio = 0;         // of all but the cells and the coefficients' prior
};

double normal_gain(double from, double to, double mean, double precision) {
  return precision * ((from - mean) * (from - mean) - (to - mean) * (to - mean)) / 2;
}

double count_of(const SpeciesSummary& summary, Index value) {
  if (value == 0) return static_cast<double>(summary.observed - summary.present);
  const auto found = summary.positive_counts.find(static_cast<double>(value));
  return found == summary.positive_counts.end() ? 0 : static_cast<double>(found->second);
}

// The gaps of the classes above this one leave the likelihood alone.
Index highest_class(const SpeciesSummary& summary) {
  return summary.positive_counts.empty() ? 0 : std::lround(summary.positive_counts.rbegin()->first);
}

class ShapeUpdate {
 public:
  ShapeUpdate(Chain& chain, RandomStream& random)
      : chain_(chain),
        model_(chain.community.model),
        shapes_(chain.state.shapes),
        random_(random),
        priors_(chain) {}

  // One pass over the cells tries a proposal for each species. They take `turn`s.
  void run_round(Index turn) {
    std::vector<DispersionTask> tasks(model_.species());
    std::vector<Proposal> proposals(tasks.size());
    for (Index j = 0; j < model_.species(); ++j) {
      const Shape shape = model_.responses.family(j).shape;
      if (shape == Shape::kNone) continue;
      Proposal& proposal = proposals[j];
      const Index count = thresholds_of(model_, shapes_, j).count;
      proposal = {Vector(count), chain_.state.sizes[j]};
      for (Index k = 0; k < count; ++k) proposal.thresholds[k] = shapes_.thresholds(k, j);
      if (shape == Shape::kTruncated) propose_truncated_size(j, proposal);
      if (shape == Shape::kClasses && turn % 4 == 3) propose_scale(j, proposal);
      if (shape == Shape::kClasses && turn % 4 != 3) propose_gaps(j, proposal);
      if (shape == Shape::kShares && turn % 2 == 0) propose_limits(j, proposal);
      if (shape == Shape::kShares && turn % 2 != 0) propose_precision(j, proposal);
      if (is_in_range(proposal) && !is_too_early(j, proposal)) tasks[j] = task_of(j, proposal);
    }
    const std::vector<DispersionSums> sums =
        chain_.cells.dispersion_sums(to_floats(chain_.state.coefficients), tasks);
    for (Index j = 0; j < model_.species(); ++j) {
      if (tasks[j].is_wanted) decide(j, proposals[j], sums[j].gain);
    }
  }

  // Gibbs, with the gaps that no response informs integrated out, and then drawn.
  void update_gap_prior() {
    double squares = 0, count = 0;
    for (Index k = 1; k <= size_of(shapes_.gap_means); ++k) {
      const Vector gaps = informed_log_gaps(k);
      double precision = 1 / (kGapMeanSd * kGapMeanSd), linear = kGapMean * precision;
      for (const double gap : gaps) {
        precision += shapes_.gap_precision;
        linear += shapes_.gap_precision * gap;
      }
      const double mean = linear / precision + random_.normal() / std::sqrt(precision);
      shapes_.gap_means[k - 1] = mean;
      for (const double gap : gaps) squares += (gap - mean) * (gap - mean);
      count += static_cast<double>(gaps.size());
    }
    if (shapes_.gap_means.empty()) return;
    shapes_.gap_precision =
        random_.gamma(kGapPrecision.shape + count / 2) / (kGapPrecision.rate + squares / 2);
    for (Index j = 0; j < model_.species(); ++j) {
      if (model_.responses.family(j).shape != Shape::kClasses) continue;
      for (Index k = highest_class(summary(j)) + 1; k <= size_of(shapes_.gap_means); ++k) {
        const double gap = std::exp(shapes_.gap_means[k - 1] +
                                    random_.normal() / std::sqrt(shapes_.gap_precision));
        shapes_.thresholds(k, j) =
            shapes_.thresholds(k - 1, j) + std::clamp(gap, 2 * kLeastGap, kMostGap / 2);
      }
    }
  }

 private:
  const SpeciesSummary& summary(Index j) const { return model_.responses.summary(j); }

  // A multiple of a step's usual length. It varies, so that nothing needs tuning.
  double length() { return 1.5 * std::pow(0.4, random_.uniform()); }

  Vector informed_log_gaps(Index k) const {
    Vector gaps;
    for (Index j = 0; j < model_.species(); ++j) {
      if (model_.responses.family(j).shape == Shape::kClasses && k <= highest_class(summary(j)))
        gaps.push_back(std::log(shapes_.thresholds(k, j) - shapes_.thresholds(k - 1, j)));
    }
    return gaps;
  }

  // Adds `steps` to the logs of the first gaps.
  void stretch_gaps(const Vector& steps, Proposal& proposal) const {
    const Vector from = proposal.thresholds;
    for (Index k = 1; k < size_of(from); ++k) {
      double gap = from[k] - from[k - 1];
      if (k <= size_of(steps)) {
        proposal.log_ratio += normal_gain(std::log(gap), std::log(gap) + steps[k - 1],
                                          shapes_.gap_means[k - 1], shapes_.gap_precision);
        gap *= std::exp(steps[k - 1]);
      }
      proposal.thresholds[k] = proposal.thresholds[k - 1] + gap;
    }
  }

  Index informed_gaps(Index j) const {
    return std::min(highest_class(summary(j)), model_.classes - 2);
  }

  // A class of n responses knows its log gap to about 1 / sqrt(n). The threshold that splits the
  // responses most evenly is the best known, so it keeps its place against the linear predictor.
  void propose_gaps(Index j, Proposal& proposal) {
    Vector steps = normals(informed_gaps(j), random_);
    const double reach =
        2.4 * length() / std::sqrt(std::max(static_cast<double>(steps.size()), 1.0));
    const auto observed = static_cast<double>(summary(j).observed);
    double under = count_of(summary(j), 0), best = std::min(under, observed - under);
    Index anchor = 0;
    for (Index k = 1; k <= size_of(steps); ++k) {
      const double own = count_of(summary(j), k), over = observed - under - own;
      const double fewer = std::min(under, over);
      const double information = own * fewer / (fewer + 0.3 * own + 1) + std::min(own, 2.0);
      steps[k - 1] *= reach / std::sqrt(information + shapes_.gap_precision);
      under += own;
      if (std::min(under, over) <= best) continue;
      best = std::min(under, over);
      anchor = k;
    }
    const double before = proposal.thresholds[anchor];
    stretch_gaps(steps, proposal);
    if (chain_.community.has_intercept) proposal.shift = proposal.thresholds[anchor] - before;
  }

  // The thresholds grow with the coefficients, which only changes how sharp the classes are.
  void propose_scale(Index j, Proposal& proposal) {
    const double step =
        2 * length() * random_.normal() / std::sqrt(static_cast<double>(summary(j).present + 10));
    stretch_gaps(Vector(informed_gaps(j), step), proposal);
    proposal.scale = std::exp(step);
    proposal.log_ratio += step * static_cast<double>(chain_.state.delta.size());
  }

  static double limits_density(const Vector& limits) {
    const double gap = std::log(std::max(limits[1] - limits[0], kLeastGap));
    return normal_gain(kShareLowerMean, limits[0], kShareLowerMean,
                       1 / (kShareLowerSd * kShareLowerSd)) +
           normal_gain(kShareGapMean, gap, kShareGapMean, 1 / (kShareGapSd * kShareGapSd)) - gap;
  }

  static void move_limits(double lower, double upper, Proposal& proposal) {
    proposal.log_ratio -= limits_density(proposal.thresholds);
    proposal.thresholds[0] += lower;
    proposal.thresholds[1] += upper;
    proposal.log_ratio += limits_density(proposal.thresholds);
  }

  // Without a share of 1, the upper threshold has little but its prior.
  void propose_limits(Index j, Proposal& proposal) {
    const auto observed = static_cast<double>(summary(j).observed);
    const auto step = [&](double beyond) {
      const double fewer = std::min(beyond, observed - beyond);
      const double information = 1.3 * fewer * (1 + std::log((observed + 1) / (2 * fewer + 1)));
      return 1.7 * length() * random_.normal() / std::sqrt(0.6 + information);
    };
    const double lower = step(count_of(summary(j), 0)), ones = count_of(summary(j), 1);
    if (ones > 0) return move_limits(lower, step(ones), proposal);
    const double growth = 1.2 * kShareGapSd * length() * random_.normal();
    const double gap = proposal.thresholds[1] - proposal.thresholds[0];
    move_limits(lower, lower + gap * std::expm1(growth), proposal);
    proposal.log_ratio += growth;
  }

  static void move_size(const DispersionPrior& prior, double step, Proposal& proposal) {
    const double from = std::exchange(proposal.size, proposal.size * std::exp(step));
    proposal.log_ratio += prior.log_ratio(from, proposal.size);
  }

  // The thresholds follow the intercept, so that only the beta's mean changes. Small shares know
  // the mean times the precision better than either.
  void propose_precision(Index j, Proposal& proposal) {
    const double shares = static_cast<double>(summary(j).present) - count_of(summary(j), 1);
    const double from = proposal.size, reach = 1.7 * length() / std::sqrt(shares + 1);
    const double step = 1.5 * reach * random_.normal();
    move_size(model_.share_precision, step, proposal);
    proposal.log_ratio += shares * precision_gain(from, proposal.size) -
                          model_.share_damping[j] * (proposal.size - from);
    if (!chain_.community.has_intercept) return;
    const double typical = model_.responses.family(j).typical_predictor(summary(j));
    const double shape = std::sqrt(from * proposal.size) * logistic(-2 * std::abs(typical));
    proposal.shift = reach * random_.normal() / std::sqrt(4 + 6 * shape) +
                     0.15 * std::tanh(typical) * step / (1 + shape * shape);
    move_limits(proposal.shift, proposal.shift, proposal);
  }

  // Small counts know only mean (1 + 1 / size), and large ones know their mean.
  void propose_truncated_size(Index j, Proposal& proposal) {
    const double from = proposal.size;
    const double shortest =
        std::min(3 / std::sqrt(static_cast<double>(summary(j).observed + 1)), 2.0);
    const double reach = shortest * std::pow(2 / shortest, random_.uniform());
    move_size(model_.size, reach * random_.normal(), proposal);
    proposal.log_ratio += rising_gain(summary(j), from, proposal.size);
    if (!chain_.community.has_intercept) return;
    const double most = std::min(2 / std::sqrt(std::max(summary(j).mean, 1.0)), 1.0);
    proposal.shift =
        most * (0.5 + 0.5 * random_.uniform()) * std::log((1 + 1 / from) / (1 + 1 / proposal.size));
  }

  static bool is_in_range(const Proposal& proposal) {
    for (Index k = 1; k < size_of(proposal.thresholds); ++k) {
      const double gap = proposal.thresholds[k] - proposal.thresholds[k - 1];
      if (!(gap > kLeastGap && gap < kMostGap)) return false;
    }
    return proposal.size > kLeastShapeSize && proposal.size < kMostShapeSize;
  }

  // While the factors form, precise shares would take one for their species alone.
  bool is_too_early(Index j, const Proposal& proposal) const {
    return model_.responses.family(j).shape == Shape::kShares && chain_.is_settling() &&
           proposal.size * model_.share_precision.rate > 1;
  }

  DispersionTask task_of(Index j, const Proposal& proposal) const {
    DispersionTask task{};
    task.family = summary(j).family;
    task.is_wanted = true;
    task.mean_scale = static_cast<float>(proposal.scale);
    task.shift = static_cast<float>(proposal.shift);
    task.size = static_cast<float>(chain_.state.sizes[j]);
    task.new_size = static_cast<float>(proposal.size);
    task.new_thresholds = task.thresholds = thresholds_of(model_, shapes_, j);
    for (int k = 0; k < task.thresholds.count; ++k)
      task.new_thresholds.at[k] = static_cast<float>(proposal.thresholds[k]);
    return task;
  }

  void decide(Index j, const Proposal& proposal, double gain) {
    gain += proposal.log_ratio;
    if (proposal.scale != 1) gain += priors_.scaling(j).gain(proposal.scale);
    if (proposal.shift != 0) gain += priors_.intercept(j).gain(1 + proposal.shift);
    if (!accepts(gain, random_)) return;
    if (proposal.scale != 1) priors_.scale(chain_.state, j, proposal.scale);
    if (proposal.shift != 0) priors_.shift(chain_.state, j, proposal.shift);
    chain_.state.sizes[j] = proposal.size;
    for (Index k = 0; k < size_of(proposal.thresholds); ++k)
      shapes_.thresholds(k, j) = proposal.thresholds[k];
  }

  Chain& chain_;
  const Model& model_;
  Shapes& shapes_;
  RandomStream& random_;
  SpeciesPriors priors_;
};

}  // namespace

void update_shapes(Chain& chain) {
  if (!chain.community.has_shapes) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kShapeStream);
  ShapeUpdate update(chain, random);
  const Index period = chain.community.hamiltonian_period, rounds = period == 1 ? 2 : 4;
  for (Index round = 0; round < rounds; ++round)
    update.run_round(chain.state.sweeps / period * rounds + round);
  update.update_gap_prior();
}

}  // namespace gannet::jsdm
