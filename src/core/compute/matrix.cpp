#include "compute/matrix.hpp"

#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gannet {
namespace {

Eigen::Map<const Eigen::MatrixXd> mapped(const Matrix& a) {
  return {a.data(), a.rows(), a.columns()};
}

Eigen::Map<const Eigen::VectorXd> mapped(const Vector& x) { return {x.data(), size_of(x)}; }

Matrix from_eigen(const Eigen::MatrixXd& a) {
  Matrix out(a.rows(), a.cols());
  std::copy_n(a.data(), a.size(), out.data());
  return out;
}

Vector from_eigen_vector(const Eigen::VectorXd& x) { return {x.data(), x.data() + x.size()}; }

}  // namespace

Matrix Matrix::identity(Index size) {
  Matrix out(size, size);
  for (Index i = 0; i < size; ++i) out(i, i) = 1;
  return out;
}

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double largest_magnitude(const Vector& x) {
  double largest = 0;
  for (const double value : x) largest = std::max(largest, std::abs(value));
  return largest;
}

Vector add_scaled(Vector a, double scale, const Vector& b) {
  for (Index i = 0; i < size_of(a); ++i) a[i] += scale * b[i];
  return a;
}

void add_outer_product(Matrix& a, double scale, const Vector& x, const Vector& y) {
  for (Index j = 0; j < a.columns(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) a(i, j) += scale * x[i] * y[j];
  }
}

Vector multiply(const Matrix& a, const Vector& x) {
  return from_eigen_vector(mapped(a).lazyProduct(mapped(x)));
}

Vector multiply_transposed(const Matrix& a, const Vector& x) {
  return from_eigen_vector(mapped(a).transpose().lazyProduct(mapped(x)));
}

Matrix multiply(const Matrix& a, const Matrix& b) { return from_eigen(mapped(a) * mapped(b)); }

Matrix transpose(const Matrix& a) { return from_eigen(mapped(a).transpose()); }

std::optional<Matrix> cholesky(const Matrix& a) {
  const Eigen::LLT<Eigen::MatrixXd> factor(mapped(a));
  if (factor.info() != Eigen::Success || !mapped(a).allFinite()) return std::nullopt;
  return from_eigen(factor.matrixL());
}

Matrix invert_lower_triangular(const Matrix& lower) {
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(lower.rows(), lower.rows());
  mapped(lower).triangularView<Eigen::Lower>().solveInPlace(inverse);
  return from_eigen(inverse);
}

Matrix inverse_square_root(const Matrix& symmetric, double smallest) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(mapped(symmetric));
  Matrix root = from_eigen(solver.eigenvectors());
  for (Index j = 0; j < root.columns(); ++j) {
    const double scale = 1 / std::sqrt(std::max(std::abs(solver.eigenvalues()[j]), smallest));
    for (Index i = 0; i < root.rows(); ++i) root(i, j) *= scale;
  }
  return root;
}

}  // namespace gannet
