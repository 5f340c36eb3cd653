#pragma once
// What the samplers share. Each expects a density that is close to the standard normal, as a
// posterior is once it has been centred on its mode and scaled by its Hessian.

#include <cstdint>
#include <vector>

#include "compute/monitor.hpp"
#include "compute/random.hpp"
#include "infer/log_density.hpp"

namespace gannet::infer {

struct Schedule {
  Index chains = 4;
  Index warmup = 0;
  Index draws = 1000;  // kept, in each chain
  Index thin = 1;
  std::uint32_t seed = 0;
  Index first_chain = 0;  // other processes may run the chains before it

  Index iterations() const { return warmup + draws * thin; }
  bool keeps(Index iteration) const {
    return iteration >= warmup && (iteration - warmup + 1) % thin == 0;
  }
};

// Each chain's kept draws, as the density's derived values.
using Chains = std::vector<std::vector<Vector>>;

// What some iterations gave. Each sampler says what its diagnostics hold.
struct Segment {
  Chains draws, diagnostics;
};

// Chains that can be saved and resumed. Their draws do not depend on where they stopped.
class Sampler {
 public:
  virtual ~Sampler() = default;

  // Runs until every chain has made this many iterations in all. After an exception, restore them.
  virtual Segment advance(Index iterations, Monitor& monitor) = 0;

  // One state for each chain.
  virtual std::vector<Vector> save() = 0;
  virtual void restore(const std::vector<Vector>& states, Index iterations) = 0;
};

inline Vector standard_normals(Index count, RandomStream& random) {
  Vector values(count);
  for (double& value : values) value = random.normal();
  return values;
}

// The density at the origin, where it should have its mode. Throws if that is impossible.
Evaluation evaluate_mode(LogDensity& density);

struct Moments {
  Vector mean;
  Matrix root;  // root * root' is the covariance
  static Moments standard(Index size) { return {Vector(size), Matrix::identity(size)}; }
};

// The weighted moments of a sample, shrunk towards `guess` so that a small one cannot make the
// covariance singular. The weights sum to 1.
Moments update_moments(const Moments& guess, const std::vector<Vector>& points,
                       const Vector& weights, double effective_size);

}  // namespace gannet::infer
