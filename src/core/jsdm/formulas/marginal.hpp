#pragma once
// Likelihoods of one cell with its residual integrated out, in double precision, for a pack of
// draws.

#include "compute/polynomial.hpp"

namespace gannet::GANNET_TARGET::response {

using Rules = HostView<const jsdm::Rule>;

// Phi(-a) exp(a^2 / 2) for a >= 0, by a least-squares fit in 4 / (4 + a), good to 6e-11.
template <typename V>
GANNET_FORMULA V scaled_tail(const V& a) {
  const V t = 4.0 / (a + 4.0);
  return t * polynomial(t * 2.0 - 1.0, 0.188821282600945, 0.15197416036811037, 0.096784350495830548,
                        0.046630469216458977, 0.015099138376010783, 0.0018849952381914271,
                        -0.00086988756711375511, -0.00040745042055322203, 3.3218383134223735e-05,
                        5.7127434480594932e-05, -2.5946955471311805e-07, -7.8829384650459257e-06,
                        -5.7767007686615683e-08, 7.9605921779165135e-07);
}

template <typename V>
GANNET_FORMULA V normal_chance(const V& x) {
  const V tail = scaled_tail(magnitude(x)) * exp(x * x * -0.5);
  return where_below(x, 0.0, tail, 1.0 - tail);
}

// Phi(x) = factor exp(exponent), which cannot underflow. phi(x) = density exp(exponent).
template <typename V>
struct ScaledChance {
  V factor, exponent, density;
};

template <typename V>
GANNET_FORMULA ScaledChance<V> scaled_chance(const V& x) {
  constexpr double kPeak = 0.3989422804014327;
  const V tail = scaled_tail(magnitude(x));
  const V exponent = x * x * -0.5;
  const V decay = exp(exponent);
  return {where_below(x, 0.0, tail, 1.0 - tail * decay), where_below(x, 0.0, exponent, splat<V>(0)),
          where_below(x, 0.0, splat<V>(kPeak), decay * kPeak)};
}

// A log-likelihood, less its constant, with its first derivative and minus its second.
template <typename V>
struct Expansion {
  V value, derivative, curvature;
};

template <typename V>
GANNET_OUTLINED V log_chance(const V& x) {
  const ScaledChance<V> chance = scaled_chance(x);
  return log(chance.factor) + chance.exponent;
}

// Of Phi(side * link), where `side` is 1 or -1.
template <typename V>
GANNET_FORMULA Expansion<V> log_chance_expansion(const V& link, double side) {
  const ScaledChance<V> chance = scaled_chance(link * side);
  const V hazard = chance.density / chance.factor;
  return {log(chance.factor) + chance.exponent, hazard * side,
          at_most(at_least(hazard * (hazard + link * side), 0.0), 1.0)};
}

// A sum of logs. Factors are multiplied in runs that cannot underflow, which saves most of the
// logs.
template <typename V>
struct LogTotal {
  V sum, product;
  int factors;

  GANNET_FORMULA void add(const V& term) { sum = sum + term; }
  GANNET_FORMULA void multiply(const V& factor) {
    product = product * factor;
    if (++factors % 32 != 0) return;
    sum = sum + log(product);
    product = splat<V>(1);
  }
};

// A count, and the model that links it to Z.
template <typename V>
struct Count {
  double y;
  bool overdispersed;
  V size, variance;
};

// The cap keeps products of rates finite.
template <typename V>
GANNET_FORMULA V rate_at(const V& z) {
  return exp(at_most(z, 300.0));
}

// The chance of a count above 0, given Z.
template <typename V>
struct CountPresence {
  bool overdispersed;
  V size;

  GANNET_FORMULA V operator()(const V& z) const {
    const V rate = rate_at(z);
    return -expm1(-(overdispersed ? size * log1p(rate / size) : rate));
  }
};

// The mean of chance(Z) for Z ~ N(mean, variance). If `chance` is analytic within pi / (2
// steepness) of the real axis, these steps leave the trapezoid rule an error near 1e-7 at any
// variance.
template <typename V, typename Chance>
GANNET_OUTLINED V average_over_normal(const Chance& chance, const V& mean, const V& variance,
                                      double steepness) {
  const V sd = sqrt(variance);
  const double widest = std::fmin(largest_lane(sd), 100.0);
  if (widest == 0) return chance(mean);
  const double step = std::fmin(1.0, 0.6 / (widest * steepness));
  // A rare species is seen mostly where Z is high.
  const auto last = static_cast<Index>((5.5 + std::fmin(widest, 3.0)) / step);
  V sum = splat<V>(0);
  double total = 0;
  for (Index node = -static_cast<Index>(5.5 / step); node <= last; ++node) {
    const double u = static_cast<double>(node) * step;
    const double weight = std::exp(-u * u / 2);
    sum = sum + chance(mean + sd * u) * weight;
    total += weight;
  }
  return sum / total;
}

// The count's log-likelihood given Z, less its constant.
template <typename V>
GANNET_FORMULA V count_given(const Count<V>& count, const V& z) {
  const V rate = rate_at(z);
  const V cost = count.overdispersed ? (count.size + count.y) * log1p(rate / count.size) : rate;
  return z * count.y - cost;
}

// The log density of the count and Z together. The variance must be above 0.
template <typename V>
GANNET_OUTLINED V count_joint(const Count<V>& count, const V& link, const V& z) {
  return count_given(count, z) - (z - link) * (z - link) / (count.variance * 2.0);
}

// Of a count without a latent variance, whose Z is the linear predictor.
template <typename V>
GANNET_OUTLINED Expansion<V> count_expansion(const Count<V>& count, const V& link) {
  const V rate = rate_at(link);
  if (!count.overdispersed) return {count_given(count, link), count.y - rate, rate};
  const V share = 1.0 / (rate + count.size);
  const V expected = rate * share * (count.size + count.y);
  return {count_given(count, link), count.y - expected, expected * share * count.size};
}

template <typename V>
struct JointMode {
  V z, curvature;  // the curvature is the count's alone
};

template <typename V>
GANNET_OUTLINED JointMode<V> joint_mode(const Count<V>& count, const V& link) {
  const V precision = 1.0 / count.variance;
  const double weight = count.y + 0.5;
  V z = (link * precision + weight * std::log(weight)) / (precision + weight);
  // Bounds on the mode, which save many steps where the count is far from what is expected.
  z = -at_least(-z, -(link + count.variance * count.y));
  if (count.overdispersed) {
    z = at_least(z, link - count.variance * count.size);
  } else if (!all_below(link, 6.0)) {
    z = -at_least(-z, -log(magnitude(link) * precision + (count.y + 1)));
  }
  V curvature = splat<V>(0);
  for (int iteration = 0; iteration < 200; ++iteration) {
    V expected = rate_at(z);
    curvature = expected;
    if (count.overdispersed) {
      const V share = 1.0 / (expected + count.size);
      expected = expected * share * (count.size + count.y);
      curvature = expected * share * count.size;
    }
    const V step = (count.y - expected - (z - link) * precision) / (curvature + precision);
    z = z + at_most(at_least(step, -1.5), 1.5);
    if (all_below(magnitude(step), 1e-2)) break;
  }
  return {z, curvature};
}

// With Z at its best value in place of integrated out. That is concave, and near enough to centre
// an integral or a proposal.
template <typename V>
GANNET_FORMULA Expansion<V> count_profile(const Count<V>& count, const V& link) {
  if (largest_lane(count.variance) == 0) return count_expansion(count, link);
  const JointMode<V> mode = joint_mode(count, link);
  return {count_joint(count, link, mode.z), (mode.z - link) / count.variance,
          mode.curvature / (mode.curvature * count.variance + 1.0)};
}

// Z is integrated out by Gauss-Hermite quadrature about its mode.
template <typename V>
GANNET_OUTLINED V count_log_likelihood(const Count<V>& count, const V& link, const Rules& rules) {
  const double largest = largest_lane(count.variance);
  if (largest == 0) return count_given(count, link);
  Index chosen = 0;
  while (chosen + 1 < rules.size() && largest > rules[chosen].most_variance) ++chosen;
  const jsdm::Rule& rule = rules[chosen];
  const JointMode<V> mode = joint_mode(count, link);
  const V narrowing = 1.0 / sqrt(mode.curvature * count.variance + 1.0);
  const V sd = sqrt(count.variance) * narrowing;
  const V peak = count_joint(count, link, mode.z);
  V sum = splat<V>(0);
  for (Index i = 0; i < rule.nodes.size(); ++i) {
    const V joint = count_joint(count, link, mode.z + sd * rule.nodes[i]);
    sum = sum + exp(joint - peak + rule.log_weights[i]);
  }
  return peak + log(sum * narrowing);
}

}  // namespace gannet::GANNET_TARGET::response
