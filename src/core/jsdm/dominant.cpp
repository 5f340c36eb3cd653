// A species whose loadings are large beside its residual all but fixes each row's factors in one
// direction, and they fix the size of that residual in return. So that size is updated with the
// factors of the level in the cells integrated out: a collapsed Metropolis step (Liu 1994).
//
// Given the other species, the factors' part of the species' Z is normal with some variance w. Let
// t be its deviation and e the residual, of variance s. Then r = t + e is free of the factors, and
// has variance w + s. After s changes, t keeps its standardised place given r.
#include <algorithm>
#include <cmath>
#include <optional>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// A value for each row, as weights on its stored Z and on its predictors.
struct RowValue {
  Vector latent, predictors;
};

class DominantSpecies {
 public:
  DominantSpecies(Chain& chain, RandomStream& random)
      : chain_(chain), state_(chain.state), drawn_(chain.community.drawn), random_(random) {
    factorise_rows();
  }

  // The step is made only where w > s, before it and after it.
  void run(Index j) {
    const Responses& responses = chain_.community.model.responses;
    const FamilyProperties& family = responses.family(j);
    const bool is_scaled = family.is_scale_free && !responses.summary(j).has_offset;
    if (!is_scaled && family.variance != Variance::kEstimated) return;
    Vector loadings(drawn_.size());
    for (Index h = 0; h < drawn_.size(); ++h)
      loadings[h] = state_.coefficients(j, drawn_.begin + h);
    Vector direction = solved(root_, loadings);
    const double s = state_.variances[j], leverage = dot(loadings, direction) / s;
    if (!(leverage > 0.5 && leverage < 1 - 1e-6)) return;
    const double w = s * leverage / (1 - leverage);
    for (double& value : direction) value /= 1 - leverage;
    const RowValue t = deviation(j, direction);
    RowValue r = t;
    r.latent[j] += state_.pending[j].value;
    r.predictors = add_scaled(r.predictors, -1, coefficients_of(state_, j));
    const double to = walk(j, is_scaled, w, sum_of_squares(r));
    if (to == s) return;
    const double kept = std::sqrt(to * (w + s) / (s * (w + to)));
    const double of_r = w / (w + to) - kept * w / (w + s);
    const auto mix = [&](const Vector& a, const Vector& b) {
      return add_scaled(add_scaled(Vector(a.size()), of_r / w, a), (kept - 1) / w, b);
    };
    move_factors(direction, {mix(r.latent, t.latent), mix(r.predictors, t.predictors)});
    if (is_scaled) {
      priors_->scale(state_, j, std::sqrt(s / to));
      state_.pending[j].value *= std::sqrt(s / to);
    } else {
      state_.variances[j] = to;
    }
    factorise_rows();
  }

 private:
  // The precision of a row's factors, given all its Z.
  void factorise_rows() {
    Vector precisions = state_.variances;
    for (double& value : precisions) value = 1 / value;
    root_ =
        weighted_gram(copy_columns(state_.coefficients, drawn_.begin, drawn_.size()), precisions);
    for (Index h = 0; h < drawn_.size(); ++h) root_(h, h) += 1;
    factorise_or_fail(root_, "the factors");
  }

  // t is minus the gradient of the factors' log density without the species, along `direction`.
  RowValue deviation(Index j, const Vector& direction) const {
    const Index species = state_.coefficients.rows();
    Vector weights(species);
    for (Index h = 0; h < drawn_.size(); ++h)
      add_scaled(weights.data(), direction[h], column_of(state_.coefficients, drawn_.begin + h),
                 species);
    for (Index l = 0; l < species; ++l) weights[l] = l == j ? 0 : weights[l] / state_.variances[l];
    RowValue t{weights, multiply_transposed(state_.coefficients, weights)};
    for (Index l = 0; l < species; ++l) t.latent[l] *= -state_.pending[l].value;
    add_scaled(&t.predictors[drawn_.begin], 1, direction.data(), drawn_.size());
    return t;
  }

  double sum_of_squares(const RowValue& value) const {
    SweepTask task;
    task.reported = 1;
    task.from_latent.assign(value.latent.begin(), value.latent.end());
    task.from_predictors.assign(value.predictors.begin(), value.predictors.end());
    double sum = 0;
    for (const double own : chain_.cells.sweep(task)) sum += own * own;
    return sum;
  }

  void move_factors(const Vector& direction, const RowValue& distance) const {
    SweepTask task;
    task.drawn = drawn_;
    for (Index h = 0; h < drawn_.size(); ++h) {
      for (const double weight : distance.latent)
        task.from_latent.push_back(static_cast<float>(direction[h] * weight));
      for (Index c = 0; c < size_of(distance.predictors); ++c) {
        task.from_predictors.push_back(static_cast<float>(direction[h] * distance.predictors[c] +
                                                          (c == drawn_.begin + h ? 1 : 0)));
      }
    }
    chain_.cells.sweep(task);
  }

  // Random-walk Metropolis for s. A scale-free species then has its coefficients and Z multiplied
  // by c, which brings s back to what it was.
  double walk(Index j, bool is_scaled, double w, double squares) {
    const auto rows = static_cast<double>(chain_.community.model.responses.rows());
    const double from = state_.variances[j];
    if (is_scaled && !priors_) priors_.emplace(chain_);
    const SpeciesPriors::Scaling scaling =
        is_scaled ? priors_->scaling(j) : SpeciesPriors::Scaling{};
    const auto log_density = [&](double s) {
      const double c = std::sqrt(from / s);
      const double prior =
          is_scaled ? scaling.gain(c) + static_cast<double>(state_.delta.size()) * std::log(c)
                    : chain_.community.model.precisions[j].log_ratio(1 / from, 1 / s);
      return prior - (rows * std::log(w + s) + squares / (w + s)) / 2;
    };
    const double shortest = std::min(5 / std::sqrt(rows), 2.0);
    double s = from, density = log_density(s);
    for (int step = 0; step < 12; ++step) {
      const double to =
          s * std::exp(shortest * std::pow(2 / shortest, random_.uniform()) * random_.normal());
      if (to >= w || to < std::max(1e-6 * w, kLeastVariance)) continue;
      const double proposed = log_density(to);
      if (!accepts(proposed - density, random_)) continue;
      s = to;
      density = proposed;
    }
    return s;
  }

  Chain& chain_;
  State& state_;
  Range drawn_;
  RandomStream& random_;
  Matrix root_;
  std::optional<SpeciesPriors> priors_;
};

}  // namespace

void update_dominant_species(Chain& chain) {
  if (chain.community.drawn.size() == 0 || !chain.is_gaussian()) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kDominantStream);
  DominantSpecies update(chain, random);
  for (Index j = 0; j < chain.community.model.species(); ++j) update.run(j);
}

}  // namespace gannet::jsdm
