#pragma once
// Random numbers and the normal distribution in single precision, for a pack or a GPU thread.

#include "compute/philox.hpp"
#include "compute/polynomial.hpp"

namespace gannet::GANNET_TARGET {

// A uniform number u, as its distance from the nearer of 0 and 1, which keeps both tails precise.
template <typename V>
struct Uniform {
  V side;  // negative if u is under a half
  V tail;  // from 2^-33 to a half
};

template <typename V, typename Words>
GANNET_FORMULA Uniform<V> uniform_from(const Words& words) {
  const V side = signed_value(words) + 0.5F;
  return {side, magnitude(side) * 0x1p-32F};
}

template <typename V>
GANNET_FORMULA V value_of(const Uniform<V>& u) {
  return where_below(u.side, 0.0F, u.tail, 1.0F - u.tail);
}

template <typename V>
struct UniformPair {
  Uniform<V> first, second;
};

// Philox4x32-10 on the counter (row, column, sweep, chain), for the rows from `row` on.
template <typename V>
GANNET_FORMULA UniformPair<V> uniforms_at(const jsdm::NoiseAddress& address, Index row,
                                          Index column) {
  Philox<decltype(counting<V>(0, 0))> words{counting<V>(static_cast<std::uint32_t>(row), 1),
                                            counting<V>(static_cast<std::uint32_t>(column), 0),
                                            counting<V>(address.sweep, 0),
                                            counting<V>(address.chain, 0)};
  for (std::uint32_t round = 0; round < kPhiloxRounds; ++round) {
    words.mix(address.seed, address.purpose, round);
  }
  return {uniform_from<V>(words.a), uniform_from<V>(words.b)};
}

// P(N > x) exp(x^2 / 2), for x of 0 or more.
template <typename V>
GANNET_FORMULA V scaled_normal_tail(const V& x) {
  const V u = 1.0F / (x * 0.3F + 1.0F);
  return u * polynomial(u, 0.119625866F, 0.120812181F, 0.0995135047F, 0.130005008F, -0.0566450144F,
                        0.209819637F, -0.159354558F, 0.0362233714F);
}

// P(N > |x|), to a relative 3e-7 (1 + x^2). Beyond 12 it is the value there, which is 2e-33.
template <typename V>
GANNET_FORMULA V normal_tail(const V& x) {
  const V distance = at_most(magnitude(x), 12.0F);
  return single_exp(distance * distance * -0.5F) * scaled_normal_tail(distance);
}

// The x with P(N > x) = tail, for a tail from 1e-37 to a half, to within 5e-7 (1 + x).
template <typename V>
GANNET_FORMULA V normal_distance(const V& tail) {
  const V s = single_sqrt(single_log(tail) * -2.0F) - 1.17741002F;
  return s * polynomial(s, 1.47566038F, 1.52435836F, 0.423248662F, 0.0296720134F) /
         polynomial(s, 1.0F, 1.19700931F, 0.389325298F, 0.0296612413F);
}

template <typename V>
GANNET_FORMULA V normal_from(const Uniform<V>& u) {
  const V distance = normal_distance(u.tail);
  return where_below(u.side, 0.0F, -distance, distance);
}

}  // namespace gannet::GANNET_TARGET
