#pragma once
// Small dense linear algebra. Eigen stays behind this header, in files compiled for the baseline,
// which keeps it away from nvcc and the wide kernels and keeps builds short.

#include <optional>
#include <vector>

#include "compute/view.hpp"

namespace gannet {

using Vector = std::vector<double>;

// Column-major, as in R.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index columns) : rows_(rows), columns_(columns), values_(rows * columns) {}
  static Matrix identity(Index size);

  double& operator()(Index row, Index column) { return values_[row + column * rows_]; }
  double operator()(Index row, Index column) const { return values_[row + column * rows_]; }
  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }

 private:
  Index rows_ = 0;
  Index columns_ = 0;
  Vector values_;
};

double dot(const Vector& a, const Vector& b);
double largest_magnitude(const Vector& x);

// a + scale b
Vector add_scaled(Vector a, double scale, const Vector& b);

// a += scale x y'
void add_outer_product(Matrix& a, double scale, const Vector& x, const Vector& y);

Vector multiply(const Matrix& a, const Vector& x);
Vector multiply_transposed(const Matrix& a, const Vector& x);
Matrix multiply(const Matrix& a, const Matrix& b);
Matrix transpose(const Matrix& a);

// The lower triangular L with L L' = a, or nothing if `a` is not positive definite.
std::optional<Matrix> cholesky(const Matrix& a);

Matrix invert_lower_triangular(const Matrix& lower);

// An R with R R' the inverse of `symmetric`, once each eigenvalue is replaced by its magnitude and
// raised to `smallest`. This makes a usable covariance of any Hessian. The columns are multiples of
// the eigenvectors, from that of the lowest eigenvalue up.
Matrix inverse_square_root(const Matrix& symmetric, double smallest);

}  // namespace gannet
