#pragma once

#include <memory>
#include <vector>

#include "compute/backend.hpp"
#include "compute/monitor.hpp"
#include "scr/layout.hpp"

namespace gannet::scr {

// A field whose values come from the host, in the order of its region's cells. No hazard adds to
// it.
struct GivenField {
  Index region, field;
  Vector values;
};

struct Parameters {
  std::vector<DetectionSet> sets;
  Vector surface;
  Vector constants;  // of the program
  std::vector<Move> moves;
  std::vector<GivenField> given;  // the same fields for every point
};

// Sums over the cells of each stratum, with the cells' weights.
struct Integrals {
  Vector log_sums;  // by history, of its probability
  Vector seen;      // by total, of the probability of being seen
  Vector masses;    // by stratum, of 1
};

// The derivatives of a log-likelihood by its Integrals.
struct Adjoints {
  Vector log_sums, seen;
};

// Its derivatives by the Parameters.
struct Gradient {
  std::vector<SetGradient> sets;
  Vector surface, constants;
  std::vector<MoveValues> moves;
  std::vector<Vector> given;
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

  // Takes the adjoints of each member of the batch that was last integrated, which must still
  // exist.
  virtual std::vector<Gradient> differentiate(const std::vector<Adjoints>& batch) = 0;
};

// Throws std::length_error if `bytes` is past the backend's limit.
void check_memory(Index bytes, const Backend& backend);

// The layout and the monitor must outlive the integrator. It polls between groups of moves,
// because with movement one point can take seconds.
std::unique_ptr<Integrator> make_integrator(const Layout& layout, ShapeKind shape,
                                            const Backend& backend, Monitor& monitor);

// For the backends.
std::unique_ptr<Integrator> make_device_integrator(const Layout& layout, ShapeKind shape,
                                                   const Backend& backend, Monitor& monitor);
// `columns` holds the derivatives of the surface, and then those of the constants.
Gradient make_gradient(const Layout& layout, std::vector<SetGradient> sets, const Vector& columns);
// Where the values of the given fields are among all fields, one field after another.
std::vector<Index> given_places(const Layout& layout, const std::vector<GivenField>& given);
double largest_squared_reach(const Parameters& parameters);
Vector stratum_masses(const Layout& layout, HostView<const double> block_log_masses);

}  // namespace gannet::scr
