#pragma once
// Correlation as a function of t = distance / range, for a number or a pack. These are the Matern
// family t^nu K_nu(t) / (2^(nu - 1) Gamma(nu)), at nu = 1/2, 3/2 and 5/2.

#include "spatial/packs.hpp"

namespace gannet::spatial::GANNET_TARGET {

using gannet::GANNET_TARGET::exp;
using std::exp;

template <typename T>
T exponential(const T& t) {
  return exp(-t);
}

template <typename T>
T matern32(const T& t) {
  return (t + 1.0) * exponential(t);
}

template <typename T>
T matern52(const T& t) {
  return ((t / 3.0 + 1.0) * t + 1.0) * exponential(t);
}

// Beyond 230 ranges a correlation counts as zero, so that products are never subnormal and slow.
template <V (*kCorrelation)(const V&)>
__attribute__((flatten)) void in_place(Buffer packs) {
  for (Index at = 0; at < packs.size(); at += kLanes) {
    const V t = load<V>(packs, at);
    store(packs, at, where_below(-t, -230.0, splat<V>(0), kCorrelation(t)));
  }
}

// Each with its name, and whether it is smooth.
// NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
constexpr Covariance kCovariances[] = {
    {"exponential", false, exponential<double>, in_place<exponential<V>>},
    {"matern32", true, matern32<double>, in_place<matern32<V>>},
    {"matern52", true, matern52<double>, in_place<matern52<V>>}};

}  // namespace gannet::spatial::GANNET_TARGET
