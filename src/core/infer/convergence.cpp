#include "infer/convergence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "compute/dense.hpp"
#include "compute/require.hpp"
#include "compute/special.hpp"

namespace gannet::infer {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Chains that mix need only the first lags, which are cheaper one by one than by a transform.
constexpr Index kDirectLags = 32;

// In place and of radix 2. The tables hold the first half of a turn.
void fourier_transform(Vector& real, Vector& imaginary, const Vector& cosines,
                       const Vector& sines) {
  const Index size = size_of(real);
  for (Index i = 1, reversed = 0; i < size; ++i) {
    Index bit = size / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed ^= bit;
    if (i < reversed) {
      std::swap(real[i], real[reversed]);
      std::swap(imaginary[i], imaginary[reversed]);
    }
  }
  for (Index width = 1; width < size; width *= 2) {
    const Index step = size / (2 * width);
    for (Index start = 0; start < size; start += 2 * width) {
      for (Index i = 0; i < width; ++i) {
        const Index low = start + i;
        const Index high = low + width;
        const double x = real[high] * cosines[i * step] + imaginary[high] * sines[i * step];
        const double y = imaginary[high] * cosines[i * step] - real[high] * sines[i * step];
        real[high] = real[low] - x;
        imaginary[high] = imaginary[low] - y;
        real[low] += x;
        imaginary[low] += y;
      }
    }
  }
}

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
  double effective_size(const Vector& cosines, const Vector& sines) const {
    if (constant_ || length_ < 3) return kNaN;
    Vector transformed;
    const auto correlation = [&](Index lag) {
      if (lag >= kDirectLags && transformed.empty()) transformed = autocovariances(cosines, sines);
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

  // Two chains share a transform as its real and imaginary parts. Their cross terms are odd, so
  // they leave the real part of the result.
  Vector autocovariances(const Vector& cosines, const Vector& sines) const {
    const Index size = 2 * size_of(cosines);
    Vector power(size);
    for (Index chain = 0; chain < count_; chain += 2) {
      Vector real(size);
      Vector imaginary(size);
      std::copy_n(values_.begin() + chain * length_, length_, real.begin());
      std::copy_n(values_.begin() + (chain + 1) * length_, length_, imaginary.begin());
      fourier_transform(real, imaginary, cosines, sines);
      for (Index i = 0; i < size; ++i) power[i] += real[i] * real[i] + imaginary[i] * imaginary[i];
    }
    Vector unused(size);
    fourier_transform(power, unused, cosines, sines);
    for (double& value : power) {
      value /= static_cast<double>(size) * static_cast<double>(length_ * count_);
    }
    return power;
  }

  Vector values_;
  Index length_;
  Index count_;
  bool constant_ = false;
  double between_ = 0;
  double within_ = 0;
  double pooled_ = 0;
};

}  // namespace

ConvergenceMeter::ConvergenceMeter(Index length, Index chains, Vector normal_scores)
    : length_(length),
      chains_(chains),
      half_(length / 2),
      normal_scores_(std::move(normal_scores)) {
  require(length > 0 && chains > 0, "the number of draws");
  require(size_of(normal_scores_) >= 4 * chains * half_ - 1, "the scores of ranks");
  Index angles = 1;
  while (angles < half_) angles *= 2;
  for (Index i = 0; i < angles; ++i) {
    const double angle = kPi * static_cast<double>(i) / static_cast<double>(angles);
    cosines_.push_back(std::cos(angle));
    sines_.push_back(std::sin(angle));
  }
}

Convergence ConvergenceMeter::measure(const double* draws) const {
  if (half_ < 2 || !all_finite(draws, length_ * chains_)) {
    return {kNaN, kNaN, kNaN};
  }
  const std::vector<Draw> ordered = sorted(draws);
  const Chains bulk(ranked(ordered), half_);
  const double spread_rhat = Chains(ranked(folded(ordered)), half_).rhat();
  const double low = Chains(below(ordered, 0.05), half_).effective_size(cosines_, sines_);
  const double high = Chains(below(ordered, 0.95), half_).effective_size(cosines_, sines_);
  return {std::isnan(spread_rhat) ? kNaN : std::max(bulk.rhat(), spread_rhat),
          bulk.effective_size(cosines_, sines_), std::isnan(high) ? kNaN : std::min(low, high)};
}

std::vector<ConvergenceMeter::Draw> ConvergenceMeter::sorted(const double* draws) const {
  std::vector<Draw> ordered;
  ordered.reserve(length_ * chains_);
  Index place = 0;
  for (Index chain = 0; chain < chains_; ++chain) {
    for (Index i = 0; i < length_; ++i) {
      const bool middle = i == half_ && length_ % 2 == 1;
      ordered.push_back({draws[chain * length_ + i], middle ? -1 : place++});
    }
  }
  std::sort(ordered.begin(), ordered.end(),
            [](const Draw& a, const Draw& b) { return a.value < b.value; });
  return ordered;
}

Vector ConvergenceMeter::ranked(const std::vector<Draw>& ordered) const {
  Vector scores(2 * chains_ * half_);
  Index lower = 0;
  for (Index first = 0, end = 0; first < size_of(ordered); first = end) {
    Index tied = 0;
    for (; end < size_of(ordered) && ordered[end].value == ordered[first].value; ++end) {
      if (ordered[end].place >= 0) ++tied;
    }
    for (Index i = first; i < end; ++i) {
      if (ordered[i].place >= 0) scores[ordered[i].place] = normal_scores_[2 * lower + tied - 1];
    }
    lower += tied;
  }
  return scores;
}

// Which draws are at most the quantile.
Vector ConvergenceMeter::below(const std::vector<Draw>& ordered, double chance) const {
  const double position = 1 + static_cast<double>(size_of(ordered) - 1) * chance;
  const double share = position - std::floor(position);
  const double low = ordered[static_cast<Index>(std::floor(position)) - 1].value;
  const double high = ordered[static_cast<Index>(std::ceil(position)) - 1].value;
  const double quantile = low == high ? low : (1 - share) * low + share * high;
  Vector flags(2 * chains_ * half_);
  for (const Draw& draw : ordered) {
    if (draw.place >= 0 && draw.value <= quantile) flags[draw.place] = 1;
  }
  return flags;
}

// Distances from the median, in order. Each side is already sorted, so they need only merging.
std::vector<ConvergenceMeter::Draw> ConvergenceMeter::folded(const std::vector<Draw>& ordered) {
  const Index size = size_of(ordered);
  const double median = ordered[(size - 1) / 2].value / 2 + ordered[size / 2].value / 2;
  std::vector<Draw> distances = ordered;
  for (Draw& draw : distances) draw.value = std::abs(draw.value - median);
  const auto middle = distances.begin() + size / 2;
  std::reverse(distances.begin(), middle);
  std::inplace_merge(distances.begin(), middle, distances.end(),
                     [](const Draw& a, const Draw& b) { return a.value < b.value; });
  return distances;
}

}  // namespace gannet::infer
