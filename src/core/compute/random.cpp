#include "compute/random.hpp"

#include <cmath>

#include "compute/special.hpp"

namespace gannet {
namespace {

std::uint32_t low_half(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high_half(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32U); }

}  // namespace

PhiloxCounter philox(PhiloxCounter counter, PhiloxKey key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {high_half(second) ^ counter[1] ^ key[0], low_half(second),
               high_half(first) ^ counter[3] ^ key[1], low_half(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

RandomStream::RandomStream(std::uint32_t seed, Purpose purpose, Index chain, Index iteration)
    : key_{seed, static_cast<std::uint32_t>(purpose)},
      counter_{0, low_half(chain), low_half(iteration), high_half(iteration)} {}

double RandomStream::uniform() {
  const PhiloxCounter words = philox(counter_, key_);
  ++counter_[0];
  const std::uint64_t bits = (std::uint64_t{words[0]} << 32U | words[1]) >> 12U;
  return (static_cast<double>(bits) + 0.5) * 0x1p-52;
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

}  // namespace gannet
