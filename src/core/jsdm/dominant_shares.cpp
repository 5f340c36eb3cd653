// A species with precise shares all but fixes each row's factors in one direction, and they fix its
// precision in return. So the precision moves together with the factors of the level in the cells:
// each row's linear predictor keeps its standardised distance from its share. dominant.cpp does the
// like for normal residuals, where it can be exact without a pass over the cells.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/special.hpp"
#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/size_terms.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// To within 5e-4 (Abramowitz and Stegun 26.2.23), which is enough for a proposal.
double rough_normal_quantile(double p) {
  const double t = std::sqrt(-2 * std::log(std::min(p, 1 - p)));
  const double x = t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                           (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
  return p < 0.5 ? -x : x;
}

double shares_of(const SpeciesSummary& summary) {
  const auto ones = summary.positive_counts.find(1);
  return static_cast<double>(summary.present -
                             (ones == summary.positive_counts.end() ? 0 : ones->second));
}

// One of those that weigh most on the factors, or -1. The choice must not rest on what will move.
Index choose_species(const Chain& chain, RandomStream& random) {
  const Responses& responses = chain.community.model.responses;
  const Range drawn = chain.community.drawn;
  std::vector<std::pair<double, Index>> weights;
  for (Index j = 0; j < responses.species(); ++j) {
    if (responses.family(j).shape != Shape::kShares) continue;
    double squares = 0;
    for (Index c = drawn.begin; c < drawn.end; ++c)
      squares += chain.state.coefficients(j, c) * chain.state.coefficients(j, c);
    if (squares > 1e-6) weights.emplace_back(-squares * shares_of(responses.summary(j)), j);
  }
  if (weights.empty()) return -1;
  std::sort(weights.begin(), weights.end());
  return weights[random.below(std::min(size_of(weights), drawn.size() + 1))].second;
}

class PrecisionMove {
 public:
  PrecisionMove(Chain& chain, Index species, double step)
      : chain_(chain),
        responses_(chain.community.model.responses),
        drawn_(chain.community.drawn),
        species_(species),
        from_(chain.state.sizes[species]),
        to_(from_ * std::exp(step)),
        coefficients_(to_floats(chain.state.coefficients)),
        predictors_(chain.cells.predictors()),
        tasks_(step_tasks(chain)),
        step_{drawn_.size(),
              to_floats(copy_columns(chain.state.coefficients, drawn_.begin, drawn_.size())),
              Floats(responses_.blocks() * kBlockRows * drawn_.size())} {
    for (StepTask& task : tasks_) task.learning_rate = 0;
  }

  void run(RandomStream& random) {
    if (!(to_ > kLeastShapeSize && to_ < kMostShapeSize)) return;
    double gain = plan_steps() + size_gain();
    start_steps(to_);
    for (const double own : chain_.cells.query_rows(Query::kGain, step_)) gain += own;
    if (!accepts(gain, random)) return;
    chain_.state.sizes[species_] = to_;
    chain_.cells.query_rows(Query::kTakeStep, step_);
    Floats& values = step_.steps;
    for (Index i = 0; i < responses_.rows(); ++i) {
      for (Index h = 0; h < drawn_.size(); ++h)
        values[place_of(i, h, drawn_.size())] += predictor(i, drawn_.begin + h);
    }
    chain_.cells.set_predictors(drawn_, values);
  }

 private:
  float predictor(Index row, Index column) const {
    return predictors_[place_of(row, column, size_of(chain_.state.delta))];
  }

  void start_steps(double size) {
    tasks_[species_].size = static_cast<float>(size);
    chain_.cells.start_steps(coefficients_, tasks_);
  }

  // Of the change in precision, at the present factors.
  double size_gain() const {
    const Model& model = chain_.community.model;
    std::vector<DispersionTask> tasks(responses_.species());
    DispersionTask& task = tasks[species_];
    task.family = responses_.summary(species_).family;
    task.is_wanted = true;
    task.size = static_cast<float>(from_);
    task.new_size = static_cast<float>(to_);
    task.thresholds = task.new_thresholds = tasks_[species_].thresholds;
    return chain_.cells.dispersion_sums(coefficients_, tasks)[species_].gain +
           shares_of(responses_.summary(species_)) * precision_gain(from_, to_) +
           model.share_precision.log_ratio(from_, to_) -
           model.share_damping[species_] * (to_ - from_);
  }

  // A row's factors move in the direction that the other species resist least. All is judged at
  // the middle precision, so the reverse step undoes this one. Gives the log of the Jacobian and
  // the factors' prior gain.
  double plan_steps() {
    const double size = std::sqrt(from_ * to_);
    start_steps(size);
    const Floats curvatures = chain_.cells.query_rows(Query::kCurvature, step_);
    const Index factors = drawn_.size();
    const Vector theta = coefficients_of(chain_.state, species_);
    const Vector loadings(theta.begin() + drawn_.begin, theta.begin() + drawn_.end);
    const Matrix prior = Matrix::identity(factors);
    Vector pairs(outputs_of(Query::kCurvature, factors));
    double gain = 0;
    for (Index i = 0; i < responses_.rows(); ++i) {
      const Index at = place_of(i, species_, responses_.species());
      const double y = responses_.values()[at];
      if (y == 0 || y == 1) continue;
      for (Index a = 0; a < size_of(pairs); ++a)
        pairs[a] = curvatures[place_of(i, a, size_of(pairs))];
      const Vector direction = solved(root_with(prior, pairs.data(), "the factors"), loadings);
      const double mean = (size * y + 0.5) / (size + 1), centre = rough_normal_quantile(mean);
      const double variance = dot(direction, loadings);
      const double information = size * std::exp(-centre * centre) / (2 * kPi * mean * (1 - mean));
      const double log_scale = std::min(information * variance, 1.0) * std::log(from_ / to_) / 2;
      double residual = (responses_.offsets().empty() ? 0 : responses_.offsets()[at]) - centre;
      for (Index c = 0; c < size_of(theta); ++c) residual += theta[c] * predictor(i, c);
      const double length = std::expm1(log_scale) * residual / variance;
      gain += log_scale;
      for (Index h = 0; h < factors; ++h) {
        const double step = length * direction[h];
        step_.steps[place_of(i, h, factors)] = static_cast<float>(step);
        gain -= step * (predictor(i, drawn_.begin + h) + step / 2);
      }
    }
    return gain;
  }

  Chain& chain_;
  const Responses& responses_;
  Range drawn_;
  Index species_;
  double from_, to_;
  Floats coefficients_, predictors_;
  std::vector<StepTask> tasks_;
  RowStep step_;
};

}  // namespace

void update_dominant_shares(Chain& chain) {
  if (!chain.community.has_shapes || chain.community.drawn.size() == 0 || chain.is_settling())
    return;
  RandomStream random = chain.stream(Purpose::kCommunity, kDominantShareStream);
  const Index species = choose_species(chain, random);
  if (species < 0) return;
  const double step = 0.8 * std::pow(0.25, random.uniform()) * random.normal();
  PrecisionMove(chain, species, step).run(random);
}

}  // namespace gannet::jsdm
