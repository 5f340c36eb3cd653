#include "jsdm/responses.hpp"

#include <algorithm>
#include <cmath>

#include "compute/require.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kLargestValue = 1e15;  // its square must fit in single precision

// Single precision must not turn a share into 0 or 1.
float stored_value(const FamilyProperties& family, double y) {
  const bool is_share = family.shape == Shape::kShares && y > 0 && y < 1;
  return static_cast<float>(is_share ? std::clamp(y, 1e-20, 1 - 1e-7) : y);
}

}  // namespace

Responses::Responses(Index rows, const std::vector<Family>& families, bool has_offsets)
    : rows_(rows) {
  require(rows > 0 && !families.empty() && rows * size_of(families) <= 2'000'000'000,
          "the size of the responses");
  bool has_values = false, has_trials = false;
  for (const Family family : families) {
    summaries_.emplace_back().family = family;
    has_values = has_values || !properties_of(family).is_binary;
    has_trials = has_trials || properties_of(family).has_trials;
  }
  const Index cells = blocks() * kBlockRows * species();
  signs_.resize(cells);
  values_.resize(has_values ? cells : 0);
  trials_.resize(has_trials ? cells : 0);
  offsets_.resize(has_offsets ? cells : 0);
}

bool Responses::has_stepping(Stepping stepping) const {
  return std::any_of(summaries_.begin(), summaries_.end(), [&](const SpeciesSummary& own) {
    return properties_of(own.family).stepping == stepping;
  });
}

bool Responses::learns_curvatures() const {
  return std::any_of(summaries_.begin(), summaries_.end(), [](const SpeciesSummary& own) {
    return properties_of(own.family).learns_curvatures();
  });
}

void Responses::set_visit_design(const Matrix& design) {
  const Index count = design.rows() / rows_, covariates = design.columns();
  require(count * rows_ == design.rows() && in_range(count - 1, kMostVisits) &&
              in_range(covariates - 1, kMostVisitCovariates) &&
              design.rows() * std::max(species(), covariates) <= 2'000'000'000,
          "the size of the visits");
  const Index padded = blocks() * kBlockRows * count;
  visits_ = {AlignedVector<std::int8_t>(padded * species()),
             AlignedVector<float>(padded * covariates), count, covariates};
  for (Index a = 0; a < covariates; ++a) {
    for (Index i = 0; i < design.rows(); ++i) {
      require(std::abs(design(i, a)) < kLargestValue, "a covariate of detection");
      visits_.design[place_of(i % rows_, i / rows_ * covariates + a, count * covariates)] =
          static_cast<float>(design(i, a));
    }
  }
}

void Responses::set_visits(Index species, const Vector& y) {
  const Index count = visits_.count;
  require(size_of(y) == rows_ * count, "the visits");
  for (Index row = 0; row < rows_; ++row) {
    bool is_visited = false, is_seen = false;
    for (Index k = 0; k < count; ++k) {
      const double own = y[row + rows_ * k];
      if (std::isnan(own)) continue;
      is_visited = true;
      is_seen = is_seen || own > 0;
      visits_.signs[place_of(row, species * count + k, this->species() * count)] = own > 0 ? 1 : -1;
    }
    const std::int8_t sign = signs_[place_of(row, species, this->species())];
    require(is_visited == (sign != 0) && is_seen == (sign > 0), "the visits");
  }
}

void Responses::set_species(Index species, const Vector& y, const Vector& offsets,
                            const Vector& trials) {
  const FamilyProperties& properties = family(species);
  require(size_of(y) == rows_ && size_of(offsets) == (offsets_.empty() ? 0 : rows_) &&
              size_of(trials) == (properties.has_trials ? rows_ : 0),
          "a response");
  SpeciesSummary& summary = summaries_[species];
  const bool is_counted = properties.has_size || properties.shape != Shape::kNone;
  double squares = 0;
  for (Index row = 0; row < rows_; ++row) {
    const Index at = place_of(row, species, this->species());
    if (!offsets.empty()) {
      require(std::abs(offsets[row]) < kLargestValue, "an offset");
      offsets_[at] = static_cast<float>(offsets[row]);
      summary.has_offset = summary.has_offset || offsets[row] != 0;
    }
    if (std::isnan(y[row])) continue;
    const double n = properties.has_trials ? trials[row] : 1;
    require(std::abs(y[row]) < kLargestValue && properties.can_give(y[row], n),
            "a response outside its family");
    signs_[at] = properties.is_binary && y[row] == 0 ? -1 : 1;
    if (properties.has_trials) trials_[at] = static_cast<float>(n);
    if (!values_.empty()) values_[at] = stored_value(properties, y[row]);
    if (is_counted && y[row] >= 1) ++summary.positive_counts[y[row]];
    ++summary.observed;
    summary.present += static_cast<Index>(y[row] > 0);
    summary.mean += y[row];
    summary.mean_trials += n;
    summary.most_trials = std::max(summary.most_trials, n);
    squares += y[row] * y[row];
    summary.mean_offset += offsets.empty() ? 0 : offsets[row];
  }
  const auto count = static_cast<double>(std::max<Index>(summary.observed, 1));
  summary.mean /= count;
  summary.mean_trials /= count;
  summary.mean_offset /= count;
  summary.variance = std::max(squares / count - summary.mean * summary.mean, 0.0);
}

}  // namespace gannet::jsdm
