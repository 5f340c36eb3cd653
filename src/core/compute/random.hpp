#pragma once

#include <array>
#include <cstdint>

#include "compute/view.hpp"

namespace gannet {

using PhiloxCounter = std::array<std::uint32_t, 4>;
using PhiloxKey = std::array<std::uint32_t, 2>;

// Philox4x32-10 (Salmon and others, 2011).
PhiloxCounter philox(PhiloxCounter counter, PhiloxKey key);

// The uniform on (0, 1) that two of its words make.
inline double uniform_of(std::uint32_t high, std::uint32_t low) {
  return (static_cast<double>((std::uint64_t{high} << 32U | low) >> 12U) + 0.5) * 0x1p-52;
}

enum class Purpose : std::uint32_t {
  kProposal,
  kAcceptance,
  kStart,
  kTrajectory,
  kCell,
  kScore,
  kSpecies,
  kCommunity,
  kNewUnit,
  kCondition
};

// Random numbers found by address. Nothing is shared between streams, so a draw cannot depend on
// the thread that makes it or on how the work was batched.
class RandomStream {
 public:
  RandomStream(std::uint32_t seed, Purpose purpose, Index chain, Index iteration);

  double uniform();  // in the open interval (0, 1)
  double normal();
  double chi_squared(int degrees_of_freedom);
  double gamma(double shape);  // of rate 1
  Index below(Index count);    // uniform on 0, ..., count - 1

  // Twice as fast as calls to normal(), and another sequence.
  void fill_normal(std::vector<double>& values);

 private:
  PhiloxKey key_;
  PhiloxCounter counter_;
};

}  // namespace gannet
