#include "compute/random.hpp"

#include <cmath>

#include "compute/special.hpp"

#include "compute/simd/begin.hpp"

#include "compute/philox.hpp"

#include "compute/simd/end.hpp"

namespace gannet {

PhiloxCounter philox(PhiloxCounter counter, PhiloxKey key) {
  baseline::Philox<std::uint32_t> words{counter[0], counter[1], counter[2], counter[3]};
  _Pragma("GCC unroll 10") for (std::uint32_t round = 0; round < baseline::kPhiloxRounds; ++round) {
    words.mix(key[0], key[1], round);
  }
  return {words.a, words.b, words.c, words.d};
}

RandomStream::RandomStream(std::uint32_t seed, Purpose purpose, Index chain, Index iteration)
    : key_{seed, static_cast<std::uint32_t>(purpose)},
      counter_{0, static_cast<std::uint32_t>(chain), static_cast<std::uint32_t>(iteration),
               static_cast<std::uint32_t>(iteration >> 32U)} {}

double RandomStream::uniform() {
  const PhiloxCounter words = philox(counter_, key_);
  ++counter_[0];
  return uniform_of(words[0], words[1]);
}

double RandomStream::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * kPi * uniform());
}

double RandomStream::chi_squared(int degrees_of_freedom) {
  double sum = 0;
  for (int i = 0; i < degrees_of_freedom; ++i) {
    const double z = normal();
    sum += z * z;
  }
  return sum;
}

// Marsaglia and Tsang (2000). Their method needs a shape of 1 or more, so a smaller one is raised.
double RandomStream::gamma(double shape) {
  if (shape == 2) return -std::log(uniform() * uniform());
  const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double z = normal();
    const double root = 1 + z / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double cube = root * root * root;
    if (!(std::log(uniform()) >= z * z / 2 + d * (1 - cube + std::log(cube))))
      return d * cube * boost;
  }
}

Index RandomStream::below(Index count) {
  return std::min(count - 1, static_cast<Index>(uniform() * static_cast<double>(count)));
}

// Marsaglia's polar method.
void RandomStream::fill_normal(std::vector<double>& values) {
  for (Index i = 0; i < size_of(values);) {
    const PhiloxCounter words = philox(counter_, key_);
    ++counter_[0];
    const double x = 2 * uniform_of(words[0], words[1]) - 1;
    const double y = 2 * uniform_of(words[2], words[3]) - 1;
    const double squared = x * x + y * y;
    if (squared >= 1) continue;
    const double scale = std::sqrt(-2 * std::log(squared) / squared);
    values[i++] = x * scale;
    if (i < size_of(values)) values[i++] = y * scale;
  }
}

}  // namespace gannet
