#include "compute/matrix.hpp"

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"

#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gannet {
namespace {

constexpr Index kLongWork = 128;  // columns, from which a routine heeds interrupts

using Column = Eigen::Map<const Eigen::VectorXd>;

Eigen::Map<const Eigen::MatrixXd> mapped(const Matrix& a) {
  return {a.data(), a.rows(), a.columns()};
}

Column mapped(const Vector& x) { return {x.data(), size_of(x)}; }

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
  for (const double value : x) {
    if (std::isnan(value)) return value;  // or a comparison would pass over it
    largest = std::max(largest, std::abs(value));
  }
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
  const Spectrum spectrum = spectrum_of(symmetric);
  Matrix root = spectrum.vectors;
  for (Index j = 0; j < root.columns(); ++j) {
    const double scale = 1 / std::sqrt(std::max(std::abs(spectrum.values[j]), smallest));
    for (Index i = 0; i < root.rows(); ++i) root(i, j) *= scale;
  }
  return root;
}

Matrix copy_columns(const Matrix& a, Index first, Index count) {
  Matrix out(a.rows(), count);
  std::copy_n(column_of(a, first), a.rows() * count, out.data());
  return out;
}

double dot(const double* a, const double* b, Index count) {
  return Column(a, count).dot(Column(b, count));
}

void add_scaled(double* a, double scale, const double* b, Index count) {
  Eigen::VectorXd::Map(a, count) += scale * Column(b, count);
}

void add_product(Vector& y, double scale, const Matrix& a, const Vector& x) {
  for (Index j = 0; j < a.columns(); ++j)
    add_scaled(y.data(), scale * x[j], column_of(a, j), a.rows());
}

Matrix cross_product(const Matrix& a, const Matrix& b) {
  Matrix out(a.columns(), b.columns());
  for (Index i = 0; i < a.columns(); ++i) {
    for (Index j = 0; j < b.columns(); ++j)
      out(i, j) = dot(column_of(a, i), column_of(b, j), a.rows());
  }
  return out;
}

Matrix weighted_gram(const Matrix& a, const Vector& weights) {
  constexpr Index kRows = 256;  // keeps the weighted rows in cache
  Matrix out(a.columns(), a.columns());
  Matrix rows(std::min(kRows, a.rows()), a.columns());
  for (Index first = 0; first < a.rows(); first += kRows) {
    const Index count = std::min(kRows, a.rows() - first);
    for (Index j = 0; j < a.columns(); ++j) {
      if (j % kLongWork == kLongWork - 1) heed_interrupt();
      for (Index i = 0; i < count; ++i) rows(i, j) = weights[first + i] * a(first + i, j);
      const double* plain = column_of(a, j) + first;
      for (Index l = 0; l <= j; ++l) out(l, j) = out(j, l) += dot(plain, column_of(rows, l), count);
    }
  }
  return out;
}

// Eigen's routines spend longer on set-up than on arithmetic at the sizes that samplers have.
bool factorise(Matrix& a) {
  const Index size = a.rows();
  for (Index j = 0; j < size; ++j) {
    if (j >= kLongWork) heed_interrupt();
    double* own = column_of(a, j);
    const auto below = [&](Index l) { return Column(column_of(a, l) + j, size - j); };
    auto rest = Eigen::VectorXd::Map(own + j, size - j);
    Index l = 0;
    for (; l + 4 <= j; l += 4) {
      rest = rest - a(j, l) * below(l) - a(j, l + 1) * below(l + 1) - a(j, l + 2) * below(l + 2) -
             a(j, l + 3) * below(l + 3);
    }
    for (; l < j; ++l) {
      const double* earlier = column_of(a, l);
      for (Index i = j; i < size; ++i) own[i] -= earlier[j] * earlier[i];
    }
    if (!(own[j] > 0 && std::isfinite(own[j]))) return false;
    const double scale = 1 / std::sqrt(own[j]);
    for (Index i = j; i < size; ++i) own[i] *= scale;
  }
  return true;
}

void solve_lower(const Matrix& lower, Vector& x) {
  for (Index j = 0; j < lower.rows(); ++j) {
    const double solved = x[j] /= lower(j, j);
    for (Index i = j + 1; i < lower.rows(); ++i) x[i] -= lower(i, j) * solved;
  }
}

void solve_transposed(const Matrix& lower, Vector& x) {
  for (Index j = lower.rows() - 1; j >= 0; --j) {
    double sum = x[j];
    for (Index i = lower.rows() - 1; i > j; --i) sum -= lower(i, j) * x[i];
    x[j] = sum / lower(j, j);
  }
}

void multiply_lower(const Matrix& lower, Vector& x) {
  for (Index j = lower.rows() - 1; j >= 0; --j) {
    const double own = x[j];
    for (Index i = j + 1; i < lower.rows(); ++i) x[i] += lower(i, j) * own;
    x[j] = lower(j, j) * own;
  }
}

double log_determinant(const Matrix& lower) {
  double sum = 0;
  for (Index j = 0; j < lower.rows(); ++j) sum += 2 * std::log(lower(j, j));
  return sum;
}

}  // namespace gannet
