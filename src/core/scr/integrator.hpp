#pragma once

#include <memory>
#include <vector>

#include "compute/backend.hpp"
#include "compute/monitor.hpp"
#include "scr/layout.hpp"

namespace gannet::scr {

struct Parameters {
  std::vector<DetectionSet> sets;
  Vector surface;
  Vector constants;  // of the program
  std::vector<Move> moves;
};

// Sums over the cells of each stratum, with the cells' weights.
struct Integrals {
  Vector log_sums;  // by history, of its probability
  Vector seen;      // by total, of the chance of being seen
  Vector masses;    // by stratum, of 1
};

// Derivatives of some objective by Integrals::log_sums and Integrals::seen.
struct Seeds {
  Vector log_sums, seen;
};

struct Slopes {
  std::vector<SetGradient> sets;
  Vector surface, constants;
  std::vector<MoveSlopes> moves;
};

// Integrates over the mesh for a batch of parameters, and differentiates in reverse mode.
class Integrator {
 public:
  virtual ~Integrator() = default;

  // The largest batch.
  virtual Index capacity() const = 0;

  // Applies to all later calls.
  virtual void set_distances(DistanceArrays<Owned> distances) = 0;

  virtual std::vector<Integrals> integrate(const std::vector<Parameters>& batch) = 0;

  // Takes one Seeds for each member of the batch that was last integrated, which must still exist.
  virtual std::vector<Slopes> differentiate(const std::vector<Seeds>& batch) = 0;
};

// Throws std::length_error if `bytes` is past the backend's limit.
void check_memory(Index bytes, const Backend& backend);

// The layout and the monitor must outlive the integrator. It polls between groups of moves, because
// with those one point can take seconds.
std::unique_ptr<Integrator> make_integrator(const Layout& layout, ShapeKind shape,
                                            const Backend& backend, Monitor& monitor);

// For the backends.
std::unique_ptr<Integrator> make_device_integrator(const Layout& layout, ShapeKind shape,
                                                   const Backend& backend, Monitor& monitor);
// `columns` holds the slopes of the surface, and then those of the constants.
Slopes make_slopes(const Layout& layout, std::vector<SetGradient> sets, const Vector& columns);
double largest_squared_reach(const Parameters& parameters);
Vector stratum_masses(const Layout& layout, HostView<const double> block_log_masses);

}  // namespace gannet::scr
