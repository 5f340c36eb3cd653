#include "jsdm/responses.hpp"

#include <algorithm>
#include <cmath>

#include "compute/require.hpp"

namespace gannet::jsdm {
namespace {

constexpr double kLargestValue = 1e15;  // its square must fit in single precision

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

void Responses::set_species(Index species, const Vector& y, const Vector& offsets,
                            const Vector& trials) {
  const FamilyProperties& properties = family(species);
  require(size_of(y) == rows_ && size_of(offsets) == (offsets_.empty() ? 0 : rows_) &&
              size_of(trials) == (properties.has_trials ? rows_ : 0),
          "a response");
  SpeciesSummary& summary = summaries_[species];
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
    if (!values_.empty()) values_[at] = static_cast<float>(y[row]);
    if (properties.has_size && y[row] > 0) ++summary.positive_counts[y[row]];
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
