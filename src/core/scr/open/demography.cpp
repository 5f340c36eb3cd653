#include "scr/open/demography.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/special.hpp"

namespace gannet::scr {

Demography::Demography(const OpenDesign& design, Vector survival, Vector recruitment)
    : design_(design),
      survival_(std::move(survival)),
      recruitment_(std::move(recruitment)),
      entries_{1},
      sizes_{1} {
  for (Index j = 0; j < size_of(design.intervals); ++j) {
    log_survivals_.push_back(-softplus(-survival_[j]) * design.intervals[j]);
    if (design.recruitment == Recruitment::kPerCapita ||
        design.recruitment == Recruitment::kGrowth) {
      sizes_.push_back(sizes_[j] * std::exp(log_growth(j)));
      entries_.push_back(-sizes_[j + 1] * std::expm1(log_survivals_[j] - log_growth(j)));
    } else {
      entries_.push_back(design.recruitment == Recruitment::kEntry ? std::exp(recruitment_[j]) : 0);
    }
  }
  const double total = std::accumulate(entries_.begin(), entries_.end(), 0.0);
  for (double& entry : entries_) entry /= total;
  for (double& size : sizes_) size /= total;
}

// A population cannot shrink faster than its animals die.
double Demography::log_growth(Index interval) const {
  const double log_phi = -softplus(-survival_[interval]);
  const double rate = recruitment_[interval];
  return design_.intervals[interval] * (design_.recruitment == Recruitment::kPerCapita
                                            ? log_add(log_phi, rate)
                                            : std::max(log_phi, rate));
}

DemographySlopes Demography::pull_back(Vector by_log_survival, const Vector& by_entry) const {
  const Index intervals = size_of(design_.intervals);
  DemographySlopes out{Vector(intervals), Vector(intervals)};
  const double mean = dot(by_entry, entries_);
  double later = 0;  // the slope in the logarithm of a factor on all later entries
  for (Index j = intervals - 1; j >= 0; --j) {
    const double by_share = by_entry[j + 1] - mean;
    double by_log_phi = 0;
    if (design_.recruitment == Recruitment::kEntry) {
      out.recruitment[j] = by_share * entries_[j + 1];
    } else if (design_.recruitment != Recruitment::kNone) {
      const double by_growth = (later + by_share * sizes_[j + 1]) * design_.intervals[j];
      by_log_survival[j] -= by_share * sizes_[j] * std::exp(log_survivals_[j]);
      later += by_share * entries_[j + 1];
      const double excess = recruitment_[j] + softplus(-survival_[j]);
      const double own = design_.recruitment == Recruitment::kPerCapita
                             ? logistic(excess)
                             : static_cast<double>(excess > 0);
      out.recruitment[j] = by_growth * own;
      by_log_phi = by_growth * (1 - own);
    }
    by_log_phi += by_log_survival[j] * design_.intervals[j];
    out.survival[j] = by_log_phi * logistic(-survival_[j]);
  }
  return out;
}

}  // namespace gannet::scr
