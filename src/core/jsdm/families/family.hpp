#pragma once
// The plain records through which the rest of the core meets a family of responses. Each family is
// a struct in this folder, listed in all.hpp, and defaults.hpp says what one must provide.

#include <cstdint>
#include <map>
#include <string>

#include "compute/view.hpp"

namespace gannet::jsdm {

// A position in the list of all.hpp.
enum class Family : std::uint8_t {};

constexpr double kMostTrials = 10000;
constexpr int kMostThresholds = 15;
constexpr float kNoThreshold = 1000;  // no latent value reaches it
constexpr Index kMostVisits = 1000, kMostVisitCovariates = 64;

// Of the latent value Z about the linear predictor.
enum class Variance {
  kUnit,      // 1 for each trial
  kNone,      // Z is the linear predictor
  kFixed,     // set by the model, and perhaps 0
  kEstimated  // with a gamma prior on its inverse
};

// What a Hamiltonian step in the linear predictor does with Z.
enum class Stepping {
  kHolds,       // it stays
  kIntegrates,  // it is integrated out, and then drawn afresh
  kCarries  // it moves too. Given Z the predictor could hardly change, so every sweep has a step
};

// The parameters of a family that update_shapes() moves.
enum class Shape {
  kNone,
  kClasses,   // the thresholds between ordered classes
  kShares,    // the thresholds of 0 and of 1, and a precision
  kTruncated  // the size of a count that is never 0
};

// In increasing order.
struct Thresholds {
  int count = 0;
  float at[kMostThresholds] = {};  // NOLINT(modernize-avoid-c-arrays): nvcc has no std::array
};

struct SpeciesSummary {
  Family family{};
  Index observed = 0, present = 0;
  double mean = 0, variance = 0, mean_offset = 0, mean_trials = 0;  // over the observed cells
  double most_trials = 1;
  bool has_offset = false;
  std::map<double, Index> positive_counts;  // their frequencies, if it has a size or a shape
};

// A family's constants and host functions, which defaults.hpp describes.
struct FamilyProperties {
  const char* name;
  Variance variance;
  bool has_latent, is_binary, has_trials, has_size, has_visits, is_scale_free, interweaves;
  Stepping stepping;
  Shape shape;
  bool (*can_give)(double y, double trials);
  double (*typical_predictor)(const SpeciesSummary& summary);
  double (*information_share)(const SpeciesSummary& summary);

  bool has_dispersion() const {
    return variance == Variance::kEstimated || (has_size && shape == Shape::kNone);
  }
  bool may_lack_residual() const {
    return variance == Variance::kFixed || variance == Variance::kNone;
  }
  bool learns_curvatures() const {
    return stepping == Stepping::kIntegrates || variance == Variance::kNone;
  }
};

const FamilyProperties& properties_of(Family family);
Family family_named(const std::string& name);

// With a row and a column, this is a Philox counter and key.
struct NoiseAddress {
  std::uint32_t seed, purpose, chain, sweep;
};

// What a sweep does to the latent values of one species.
struct SpeciesTask {
  Family family;
  bool has_gaps;
  bool restart;  // the stored values are not to be read
  // A block is drawn afresh if (block + phase) & period_mask is 0, and otherwise over-relaxed.
  std::uint32_t phase, period_mask;
  float sd, size;
  // Left by other steps since the last sweep: a factor for the values, and two for their residuals.
  float value_scale, observed_scale, missing_scale;
  float most_trials;
  float free_below;  // the factors apply only to counts below this
  Thresholds thresholds{};
};

// A proposal whose effect on the likelihood of one species is to be summed over its observed cells.
struct DispersionTask {
  Family family;
  bool is_wanted;
  float variance;
  // The linear predictor and the residuals' SD are multiplied by these. Z follows them where y is
  // below `free_below`, and otherwise stays.
  float mean_scale, residual_scale, log_residual_scale, free_below;
  float size, new_size;
  float shift = 0;  // of the linear predictor
  Thresholds thresholds{}, new_thresholds{};
};

// What is asked of the cells about a step in their linear predictor. The first three are summed: a
// typical curvature of the log density, its derivative after the step, and its change.
enum class Query : std::uint8_t { kCurvature, kDerivative, kGain, kTakeStep };

// One species, as those queries see it.
struct StepTask {
  Family family;
  float variance, size;
  float least_curvature;
  float learning_rate;  // of the cells' mean curvatures, which is 0 once they are learned
  Thresholds thresholds{};
};

// A Gauss-Hermite rule for the standard normal, and the largest residual variance that it suits.
struct Rule {
  double most_variance = 0;
  HostView<const double> nodes;
  HostView<const double> log_weights;  // each with its node's square over 2 added
};

// A species' thresholds under a pack of draws. The first starts at `at`.
struct PredictedThresholds {
  const HostView<const double>& values;
  Index count, at, stride;
};

// One cell of a prediction. Its species' parameters under a pack of draws start at `at`.
struct PredictedCell {
  double y, trials;
  const HostView<const double>& variances;
  const HostView<const double>& sizes;
  Index at;
  PredictedThresholds thresholds;
  HostView<const double> history;  // a pack: the log chance of the visits, given presence
};

}  // namespace gannet::jsdm
