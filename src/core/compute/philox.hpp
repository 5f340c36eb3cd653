#pragma once
// Philox4x32-10 (Salmon and others 2011), on plain words or on packs of them. A pack has its own
// high_product(), low_product() and mixed(). Include after simd/begin.hpp or device/scalar.cuh.

namespace gannet::GANNET_TARGET {

constexpr std::uint32_t kPhiloxRounds = 10;

GANNET_FORMULA std::uint32_t low_product(std::uint32_t a, std::uint32_t b) { return a * b; }
GANNET_FORMULA std::uint32_t high_product(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32U);
}
GANNET_FORMULA std::uint32_t mixed(std::uint32_t a, std::uint32_t b, std::uint32_t key) {
  return a ^ b ^ key;
}

// A counter, which kPhiloxRounds calls of mix() turn into random bits.
template <typename Words>
struct Philox {
  Words a, b, c, d;

  GANNET_FORMULA void mix(std::uint32_t first_key, std::uint32_t second_key, std::uint32_t round) {
    const Words next_a = mixed(high_product(c, 0xCD9E8D57), b, first_key + round * 0x9E3779B9);
    b = low_product(c, 0xCD9E8D57);
    c = mixed(high_product(a, 0xD2511F53), d, second_key + round * 0xBB67AE85);
    d = low_product(a, 0xD2511F53);
    a = next_a;
  }
};

}  // namespace gannet::GANNET_TARGET
