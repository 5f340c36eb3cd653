#include "infer/convergence.hpp"

#define EIGEN_DONT_PARALLELIZE
#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include "compute/dense.hpp"
#include "compute/require.hpp"
#include "compute/special.hpp"

namespace gannet::infer {
namespace {

using Fft = Eigen::FFT<double>;

// Chains that mix need only the first lags, which are cheaper one by one than by a transform.
constexpr Index kDirectLags = 32;

// An even number of equally long chains, each centred on its own mean.
class Chains {
 public:
  Chains(Vector values, Index length)
      : values_(std::move(values)), length_(length), count_(size_of(values_) / length) {
    constant_ = std::all_of(values_.begin(), values_.end(),
                            [&](double value) { return value == values_[0]; });
    Vector means(count_);
    double grand_mean = 0;
    for (Index chain = 0; chain < count_; ++chain) {
      double* own = values_.data() + chain * length_;
      for (Index i = 0; i < length_; ++i) means[chain] += own[i];
      means[chain] /= static_cast<double>(length_);
      for (Index i = 0; i < length_; ++i) own[i] -= means[chain];
      grand_mean += means[chain] / static_cast<double>(count_);
    }
    for (const double mean : means) between_ += (mean - grand_mean) * (mean - grand_mean);
    between_ /= static_cast<double>(count_ - 1);
    const double variance = direct_autocovariance(0);
    within_ = variance * static_cast<double>(length_) / static_cast<double>(length_ - 1);
    pooled_ = variance + between_;
  }

  double rhat() const { return constant_ ? kNaN : std::sqrt(pooled_ / within_); }

  // Geyer's initial monotone sequence, over sums of neighbouring correlations.
  double effective_size(Fft& fft) const {
    if (constant_ || length_ < 3) return kNaN;
    Vector transformed;
    const auto correlation = [&](Index lag) {
      if (lag >= kDirectLags && transformed.empty()) transformed = autocovariances(fft);
      const double covariance = lag < kDirectLags ? direct_autocovariance(lag) : transformed[lag];
      return 1 - (within_ - covariance) / pooled_;
    };
    double even = 1;
    double pair = even + correlation(1);
    double least = kInfinity;
    double total = 0;
    Index lag = 0;
    while (lag < length_ - 5 && pair > 0) {
      least = std::min(least, pair);
      total += least;
      lag += 2;
      even = correlation(lag);
      pair = even + correlation(lag + 1);
    }
    const double time = lag == 0 ? 2 : 2 * total - 1 + (pair >= 0 || even > 0 ? even : 0);
    const auto size = static_cast<double>(length_ * count_);
    return size / std::max(time, 1 / std::log10(size));
  }

 private:
  double direct_autocovariance(Index lag) const {
    double total = 0;
    for (Index chain = 0; chain < count_; ++chain) {
      const double* own = values_.data() + chain * length_;
      total += dot(own, own + lag, length_ - lag);
    }
    return total / static_cast<double>(length_ * count_);
  }

  // The transform of the power spectrum. Zeros are added so that no lag wraps round.
  Vector autocovariances(Fft& fft) const {
    Index size = 4;
    while (size < 2 * length_) size *= 2;
    fft.SetFlag(Fft::HalfSpectrum);
    Vector series(size), power(size);
    std::vector<std::complex<double>> terms;
    for (Index chain = 0; chain < count_; ++chain) {
      std::copy_n(values_.begin() + chain * length_, length_, series.begin());
      fft.fwd(terms, series);
      for (Index i = 0; i <= size / 2; ++i) power[i] += std::norm(terms[i]);
    }
    std::copy_n(power.begin() + 1, size / 2 - 1, power.rbegin());
    fft.fwd(terms, power);
    const auto scale = static_cast<double>(size * length_ * count_);
    for (Index lag = 0; lag < length_; ++lag) series[lag] = terms[lag].real() / scale;
    return series;
  }

  Vector values_;
  Index length_, count_;
  bool constant_ = false;
  double between_ = 0, within_ = 0, pooled_ = 0;  // variances
};

struct Draw {
  double value;
  Index place;  // among the split chains, or -1 for the middle of a chain of odd length

  bool operator<(const Draw& other) const { return value < other.value; }
};

// Rank normalisation. This and below() give the `size` draws of the split chains.
Vector ranked(const std::vector<Draw>& ordered, Index size, const Vector& normal_scores) {
  Vector scores(size);
  Index lower = 0;
  for (Index first = 0, end = 0; first < size_of(ordered); first = end) {
    Index tied = 0;
    for (; end < size_of(ordered) && ordered[end].value == ordered[first].value; ++end) {
      if (ordered[end].place >= 0) ++tied;
    }
    for (Index i = first; i < end; ++i) {
      if (ordered[i].place >= 0) scores[ordered[i].place] = normal_scores[2 * lower + tied - 1];
    }
    lower += tied;
  }
  return scores;
}

// Which draws are at most the quantile.
Vector below(const std::vector<Draw>& ordered, Index size, double probability) {
  const double position = 1 + static_cast<double>(size_of(ordered) - 1) * probability;
  const double share = position - std::floor(position);
  const double low = ordered[static_cast<Index>(std::floor(position)) - 1].value;
  const double high = ordered[static_cast<Index>(std::ceil(position)) - 1].value;
  const double quantile = low == high ? low : (1 - share) * low + share * high;
  Vector flags(size);
  for (const Draw& draw : ordered) {
    if (draw.place >= 0 && draw.value <= quantile) flags[draw.place] = 1;
  }
  return flags;
}

// Distances from the median, in order. Each side is already sorted, so they need only merging.
std::vector<Draw> folded(const std::vector<Draw>& ordered) {
  const Index size = size_of(ordered);
  const double median = ordered[(size - 1) / 2].value / 2 + ordered[size / 2].value / 2;
  std::vector<Draw> distances = ordered;
  for (Draw& draw : distances) draw.value = std::abs(draw.value - median);
  const auto middle = distances.begin() + size / 2;
  std::reverse(distances.begin(), middle);
  std::inplace_merge(distances.begin(), middle, distances.end());
  return distances;
}

}  // namespace

Convergence measure_convergence(const double* draws, Index length, Index chains,
                                const Vector& normal_scores) {
  const Index half = length / 2, size = 2 * chains * half;
  require(size_of(normal_scores) >= 2 * size - 1, "the scores of ranks");
  if (half < 2 || !all_finite(draws, length * chains)) return {kNaN, kNaN, kNaN};
  std::vector<Draw> ordered(length * chains);
  for (Index i = 0, place = 0; i < length * chains; ++i) {
    ordered[i] = {draws[i], length % 2 == 1 && i % length == half ? -1 : place++};
  }
  std::sort(ordered.begin(), ordered.end());
  Fft fft;
  const Chains bulk(ranked(ordered, size, normal_scores), half);
  const double folded_rhat = Chains(ranked(folded(ordered), size, normal_scores), half).rhat();
  const double low = Chains(below(ordered, size, 0.05), half).effective_size(fft);
  const double high = Chains(below(ordered, size, 0.95), half).effective_size(fft);
  return {std::isnan(folded_rhat) ? kNaN : std::max(bulk.rhat(), folded_rhat),
          bulk.effective_size(fft), std::isnan(high) ? kNaN : std::min(low, high)};
}

}  // namespace gannet::infer
