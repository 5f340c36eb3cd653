#pragma once
// Dense algebra for samplers' inner loops: columns as plain arrays, and factorisations in place.

#include "compute/matrix.hpp"

namespace gannet {

inline double* column_of(Matrix& a, Index column) { return a.data() + column * a.rows(); }
inline const double* column_of(const Matrix& a, Index column) {
  return a.data() + column * a.rows();
}
inline Vector copy_column(const Matrix& a, Index column) {
  return {column_of(a, column), column_of(a, column) + a.rows()};
}
Matrix copy_columns(const Matrix& a, Index first, Index count);

double dot(const double* a, const double* b, Index count);

// a += scale b
void add_scaled(double* a, double scale, const double* b, Index count);

// y += scale a x
void add_product(Vector& y, double scale, const Matrix& a, const Vector& x);

// a'b
Matrix cross_product(const Matrix& a, const Matrix& b);

// a' diag(weights) a, for weights that are not negative.
Matrix weighted_gram(const Matrix& a, const Vector& weights);

// Overwrites the lower triangle of `a` with L, where L L' = a, and ignores the rest. False if `a`
// is not positive definite. The functions after it read only that triangle.
bool factorise(Matrix& a);
void solve_lower(const Matrix& lower, Vector& x);       // x becomes L^-1 x
void solve_transposed(const Matrix& lower, Vector& x);  // x becomes L'^-1 x
void multiply_lower(const Matrix& lower, Vector& x);    // x becomes L x
double log_determinant(const Matrix& lower);            // of L L'

struct Spectrum {
  Vector values;  // ascending
  Matrix vectors;
};
Spectrum spectrum_of(Matrix symmetric);  // heeds interrupts

// One singular value for each column, with the right singular vectors.
Spectrum singular_values_of(const Matrix& a);

}  // namespace gannet
