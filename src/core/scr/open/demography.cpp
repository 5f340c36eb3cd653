#include "scr/open/demography.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/special.hpp"

namespace gannet::scr {

Demography::Demography(const OpenDesign& design, Vector survival, const Vector& recruitment)
    : design_(design), survival_(std::move(survival)) {
  for (Index j = 0; j < size_of(design.intervals); ++j) {
    const double log_phi = -softplus(-survival_[j]);
    log_survivals_.push_back(log_phi * design.intervals[j]);
    entries_.push_back(next_entry(j, log_phi, recruitment[j]));
  }
  const double total = std::accumulate(entries_.begin(), entries_.end(), 0.0);
  for (double& entry : entries_) entry /= total;
  for (double& size : sizes_) size /= total;
}

// The number that enter in an interval, for each one present at the first primary.
double Demography::next_entry(Index interval, double log_phi, double predictor) {
  switch (design_.recruitment) {
    case Recruitment::kNone:
      return 0;
    case Recruitment::kEntry:
      return std::exp(predictor);
    case Recruitment::kPerCapita:  // lambda = phi + f
      return grow(interval, log_add(log_phi, predictor), logistic(predictor - log_phi));
    case Recruitment::kGrowth:  // a population cannot shrink faster than its animals die
      return grow(interval, std::max(predictor, log_phi), predictor > log_phi ? 1 : 0);
  }
  throw std::invalid_argument("Unknown model of recruitment.");
}

double Demography::grow(Index interval, double log_lambda, double by_predictor) {
  const double length = design_.intervals[interval];
  sizes_.push_back(sizes_.back() * std::exp(length * log_lambda));
  by_predictors_.push_back(by_predictor);
  // The difference would lose a very small share of recruits, f / lambda, to rounding.
  const double log_survivors = by_predictor < 1e-5 ? length * std::log1p(-by_predictor)
                                                   : log_survivals_[interval] - length * log_lambda;
  return -sizes_.back() * std::expm1(log_survivors);
}

Vector Demography::alive() const {
  Vector alive(entries_.size(), entries_[0]);
  for (Index j = 0; j < size_of(log_survivals_) && design_.recruits(); ++j) {
    alive[j + 1] = alive[j] * std::exp(log_survivals_[j]) + entries_[j + 1];
  }
  return alive;
}

void Demography::reverse(const Vector& by_entry, HostView<double> by_survival,
                         HostView<double> by_recruitment) const {
  const double mean = dot(by_entry, entries_);
  double later = 0;  // the derivative by the logarithm of a factor on all later entries
  for (Index j = size_of(design_.intervals) - 1; j >= 0; --j) {
    const double by_share = by_entry[j + 1] - mean;
    double by_log_phi = 0;
    if (by_predictors_.empty()) {
      by_recruitment[j] = by_share * entries_[j + 1];
    } else {
      const double by_log_lambda = (later + by_share * sizes_[j + 1]) * design_.intervals[j];
      by_survival[j] -= by_share * sizes_[j] * std::exp(log_survivals_[j]);
      later += by_share * entries_[j + 1];
      by_recruitment[j] = by_log_lambda * by_predictors_[j];
      by_log_phi = by_log_lambda * (1 - by_predictors_[j]);
    }
    by_log_phi += by_survival[j] * design_.intervals[j];
    by_survival[j] = by_log_phi * logistic(-survival_[j]);
  }
}

}  // namespace gannet::scr
