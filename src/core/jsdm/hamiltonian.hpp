#pragma once
// Hamiltonian Monte Carlo (Neal 2011) for many independent items at once, such as species or units.
// They share each pass over the cells, and each is accepted or refused alone.

#include <vector>

#include "compute/matrix.hpp"
#include "compute/random.hpp"

namespace gannet::jsdm {

// The items' log densities, as functions of a step from where they are. Matrices have a column for
// each item.
class StepDensity {
 public:
  virtual ~StepDensity() = default;

  virtual Matrix gradient(const Matrix& steps) = 0;
  virtual Vector gain(const Matrix& steps) = 0;

  // x becomes R x or R' x, where R R' is near the item's covariance. R must not depend on where the
  // item is.
  virtual void colour(Index item, Vector& x) const = 0;
  virtual void colour_transposed(Index item, Vector& x) const = 0;
};

// Items with normal priors, to which a subclass adds the cells.
class NormalPriorDensity : public StepDensity {
 public:
  Matrix gradient(const Matrix& steps) final;
  Vector gain(const Matrix& steps) final;
  void colour(Index item, Vector& x) const final;
  void colour_transposed(Index item, Vector& x) const final;

 protected:
  // `gradient` is that of the log prior, and `curvatures` are as root_with() takes them.
  void add_item(Matrix precision, Vector gradient, const double* curvatures, const char* subject);
  void note_steps(const Matrix& steps);

 private:
  virtual Matrix data_gradient(const Matrix& steps) = 0;
  virtual Vector data_gain(const Matrix& steps) = 0;
  void subtract_pull(Index item, const Matrix& steps, double* out) const;

  std::vector<Matrix> precisions_, roots_;
  std::vector<Vector> gradients_;
};

// The steps to take, which are 0 for the items that stay. Far from the posterior nearly all would
// be refused. So with `climbs`, which does not keep the density, a path aims at the mode and is
// taken if it gains.
Matrix hamiltonian_steps(StepDensity& density, Index dimension, Index items, RandomStream& random,
                         bool climbs = false);

// The Cholesky root of a precision plus `curvatures`, which has the pairs of outputs_of().
Matrix root_with(Matrix precision, const double* curvatures, const char* subject);

}  // namespace gannet::jsdm
