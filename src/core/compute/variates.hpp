#pragma once
// Exact random variates for a pack or a GPU thread. Include after simd/words.hpp or
// device/words.cuh.
//
// A rejection sampler has two functions of its arguments and of one attempt's uniforms. settle()
// gives the variate, kEndless if the attempt is rejected, or NaN for arguments outside the
// distribution's range. glance() gives the same where a cheap test accepts, and otherwise kEndless.
// With kPairs of 2, a sampler also needs a second pair of uniforms and has no glance().

#include "compute/special_lanes.hpp"

namespace gannet::GANNET_TARGET {

// An attempt succeeds over half the time, so only arguments that overflow can use these up.
constexpr std::uint32_t kMostAttempts = 200;

// Transformed rejection (Hormann, 1993) holds from this mean up, and inversion is used below it.
constexpr double kLeastRejectionMean = 10;

template <typename V>
GANNET_FORMULA V standard_normal(const Two<V>& u) {
  return sqrt(-2.0 * log(u.first)) * central_sine((u.second - 0.5) * 3.14159265358979323846);
}

// `value` where `margin` is zero or less, and `otherwise` where it is positive or NaN.
template <typename V>
GANNET_FORMULA V unless_positive(const V& margin, const V& value, double otherwise) {
  return where_below(margin, kLeastNormal, value, splat<V>(otherwise));
}

// Inverts a count whose chances start at `chance` and have the ratios top / k - fall.
template <typename V>
GANNET_FORMULA V count_by_inversion(const V& uniform, const V& first, const V& top, const V& fall) {
  V chance = first + 0.0;
  V left = uniform - chance;
  V count = splat<V>(0);
  // With a mean under 10, a count of 100 has a chance far below a uniform's resolution.
  for (int k = 1; k < 100 && !all_below(left, kLeastNormal); ++k) {
    count = count + where_below(left, kLeastNormal, splat<V>(0), splat<V>(1));
    chance = chance * at_least(top * (1.0 / k) - fall, 0.0);
    left = left - chance;
  }
  return count;
}

// log((1 + s) / (1 - s)), within 2 |s|^7 / (7 (1 - s^2)).
template <typename V>
GANNET_FORMULA V rough_log_odds(const V& s) {
  return s * polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5);
}

// Within 2e-6, for positive normal x.
template <typename V>
GANNET_FORMULA V rough_log(const V& x) {
  const Two<V> parts = split_exponent(x);
  return parts.second * 0.69314718055994531 +
         rough_log_odds((parts.first - 1.0) / (parts.first + 1.0));
}

// The proposal of transformed rejection, from the first of two uniforms.
template <typename V>
struct Hat {
  V b, a, edge, count;

  // a is linear in b, which is linear in the SD. A copied pack would go through memory.
  GANNET_FORMULA Hat(const V& sd, double least_b, double slope, const V& offset, const V& centre,
                     const V& uniform)
      : b(least_b + 2.53 * sd),
        a(slope * b + offset),
        edge(0.5 - magnitude(uniform - 0.5)),
        count(floor((2.0 * a / edge + b) * (uniform - 0.5) + centre)) {}

  // The second uniform, on the scale of the probabilities, for a hat of area above / below.
  GANNET_FORMULA V height(const V& uniform, const V& above, const V& below) const {
    const V square = edge * edge;
    return uniform * above * square / ((a + b * square) * below);
  }
};

struct BinomialSampler {
  static constexpr std::uint32_t kPairs = 1;

  template <typename V>
  static GANNET_FORMULA Hat<V> hat(const V& mean, const V& rare, const V& sd, const V& uniform) {
    return {sd, 1.15, 0.0248, 0.01 * rare - 0.0873, mean + 0.5, uniform};
  }

  // Positive for arguments that no binomial has.
  template <typename V>
  static GANNET_FORMULA V fault(const V& size, const V& rare) {
    return at_least(at_least(-rare, -size), size - floor(size));
  }

  template <typename V>
  static GANNET_FORMULA V glance(const V& size, const V& p, const Two<V>& u) {
    const V rare = where_below(p, 0.5, p, 1.0 - p);
    const V mean = size * rare;
    const Hat<V> h = hat(mean, rare, sqrt(mean * (1.0 - rare)), u.first);
    const V margin = at_least(at_least(4.2 - (0.92 - u.second) * h.b, 0.07 - h.edge),
                              at_least(kLeastRejectionMean - mean, fault(size, rare)));
    return unless_positive(margin, where_below(p, 0.5, h.count, size - h.count), kEndless);
  }

  // The log of the chance of k over that of the mode, in a form that keeps its digits at any size.
  template <typename V>
  static GANNET_OUTLINED V log_ratio(const V& size, const V& rare, const V& mode, const V& k) {
    const V step = k - mode;
    const V below = k + 1.0;
    const V above = size - k + 1.0;
    return step * log(rare * above / ((1.0 - rare) * below)) + (mode + 0.5) * log1p(-step / below) +
           (size - mode + 0.5) * log1p(step / above) + stirling_error(mode + 1.0) +
           stirling_error(size - mode + 1.0) - stirling_error(below) - stirling_error(above);
  }

  // log_ratio() with no log. `slack` is a bound on its error times `room`, which is positive.
  template <typename V>
  struct Rough {
    V value, slack, room;
  };

  template <typename V>
  static GANNET_FORMULA Rough<V> rough_ratio(const V& size, const V& rare, const V& mode,
                                             const V& k) {
    const V step = k - mode;
    const V up = rare * (size - k + 1.0);
    const V down = (1.0 - rare) * (k + 1.0);
    const V low = mode + k + 2.0;
    const V high = 2.0 * size + 4.0 - low;
    const V inverse = 1.0 / (low * high);
    const V by_low = inverse * high;
    const V by_high = inverse * low;
    const V s = (up - down) / (up + down);
    const V t = step * by_low;
    const V w = step * by_high;
    const V widest = at_least(at_least(s * s, t * t), w * w);
    // Each series has a weight times |s| of at most |step|, and Stirling's error has a slope under
    // 1 / (12 x^2).
    return {step * rough_log_odds(s) - (mode + 0.5) * rough_log_odds(t) +
                (size - mode + 0.5) * rough_log_odds(w),
            magnitude(step) * (widest * widest * widest * (6.0 / 7) + by_low * by_low * (1.0 / 3) +
                               by_high * by_high * (1.0 / 3)) +
                1e-5,
            1.0 - widest};
  }

  template <typename V>
  static GANNET_FORMULA V by_rejection(const V& size, const V& rare, const Two<V>& u) {
    const V sd = sqrt(size * rare * (1.0 - rare));
    const Hat<V> h = hat(size * rare, rare, sd, u.first);
    const V height = h.height(u.second, (2.83 * h.b + 5.1) * sd, h.b);
    const V mode = floor((size + 1.0) * rare);
    const V outside = at_least(-h.count, h.count - size);
    const V k = unless_positive(outside, h.count - mode, 0.0) + mode;
    const Rough<V> rough = rough_ratio(size, rare, mode, k);
    const V excess = rough_log(height) - rough.value;
    const V doubt = rough.slack - rough.room * magnitude(excess);
    if (all_below(doubt, 0.0)) return unless_positive(at_least(excess, outside), h.count, kEndless);
    const V exact = log(height) - log_ratio(size + 0.0, rare + 0.0, mode + 0.0, k + 0.0);
    return unless_positive(at_least(where_below(doubt, 0.0, excess, exact), outside), h.count,
                           kEndless);
  }

  template <typename V>
  static GANNET_FORMULA V settle(const V& size, const V& p, const Two<V>& u,
                                 const Two<V>& /*unused*/) {
    const V rare = where_below(p, 0.5, p, 1.0 - p);
    const V mean = size * rare;
    const V large =
        all_below(mean, kLeastRejectionMean) ? splat<V>(0) : by_rejection(size, rare, u);
    const V count = all_below(-mean, -kLeastRejectionMean)
                        ? large + 0.0
                        : where_below(mean, kLeastRejectionMean,
                                      by_inversion(size + 0.0, rare + 0.0, u.first + 0.0), large);
    return unless_positive(
        at_least(mean * 0.0, fault(size, rare)),
        where_below(count, kEndless, where_below(p, 0.5, count, size - count), count), kNotANumber);
  }

  template <typename V>
  static GANNET_LARGE_FORMULA V by_inversion(const V& size, const V& rare, const V& uniform) {
    const V odds = rare / (1.0 - rare);
    const V count =
        count_by_inversion(where_below(size * rare, kLeastRejectionMean, uniform, -uniform),
                           exp(size * log1p(-rare)), (size + 1.0) * odds, odds);
    return where_below(count - size, 0.0, count, size);
  }
};

struct PoissonSampler {
  static constexpr std::uint32_t kPairs = 1;

  template <typename V>
  static GANNET_FORMULA Hat<V> hat(const V& mean, const V& uniform) {
    return {sqrt(mean), 0.931, 0.02483, splat<V>(-0.059), mean + 0.43, uniform};
  }

  template <typename V>
  static GANNET_FORMULA V glance(const V& mean, const V& /*unused*/, const Two<V>& u) {
    const Hat<V> h = hat(mean, u.first);
    const V margin = at_least(3.6224 - (0.9277 - u.second) * (h.b - 2.0),
                              at_least(0.07 - h.edge, kLeastRejectionMean - mean));
    return unless_positive(margin, h.count + mean * 0.0, kEndless);
  }

  template <typename V>
  static GANNET_FORMULA V by_rejection(const V& mean, const Two<V>& u) {
    const Hat<V> h = hat(mean, u.first);
    const V next = at_least(h.count, 0.0) + 1.0;
    const V gap = mean - next;
    const V level =
        log(h.height(u.second, (1.1239 * (h.b - 3.4) + 1.1328) * sqrt(next), h.b - 3.4));
    const V log_chance = h.count * log1p(gap / next) - gap - kLogRootTwoPi - stirling_error(next);
    return unless_positive(at_least(level - log_chance, -h.count), h.count, kEndless);
  }

  template <typename V>
  static GANNET_FORMULA V settle(const V& mean, const V& /*unused*/, const Two<V>& u,
                                 const Two<V>& /*unused*/) {
    const V large = all_below(mean, kLeastRejectionMean) ? splat<V>(0) : by_rejection(mean, u);
    const V fault = at_least(mean * 0.0, -mean);
    if (all_below(-mean, -kLeastRejectionMean)) return unless_positive(fault, large, kNotANumber);
    const V small = count_by_inversion(where_below(mean, kLeastRejectionMean, u.first, -u.first),
                                       exp(-mean), mean, splat<V>(0));
    return unless_positive(fault, where_below(mean, kLeastRejectionMean, small, large),
                           kNotANumber);
  }
};

// The log of a gamma of scale 1 (Marsaglia and Tsang, 2000). A small shape underflows otherwise.
struct LogGammaSampler {
  static constexpr std::uint32_t kPairs = 2;

  template <typename V>
  static GANNET_FORMULA V settle(const V& shape, const V& /*unused*/, const Two<V>& for_normal,
                                 const Two<V>& u) {
    const V z = standard_normal(for_normal);
    const V d = where_below(shape, 1.0, shape + 1.0, shape) - 1.0 / 3;
    const V t = z / sqrt(9.0 * d);
    const V log_cube = 3.0 * log1p(t);
    const V margin = log(u.first) - 0.5 * z * z - d * (log_cube - t * (3.0 + t * (3.0 + t)));
    // A shape under 1 is reached from one above it.
    const V fall = all_below(-shape, -1.0)
                       ? splat<V>(0)
                       : where_below(shape, 1.0, log(u.second) / magnitude(shape), splat<V>(0));
    return unless_positive(at_least(shape * 0.0, -shape),
                           unless_positive(margin, log(d) + log_cube + fall, kEndless),
                           kNotANumber);
  }
};

}  // namespace gannet::GANNET_TARGET
