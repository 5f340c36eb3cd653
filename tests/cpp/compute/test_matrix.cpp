#include "compute/matrix.hpp"

#include "support/compare.hpp"

namespace gannet::test {

TEST_CASE("matrix: vector arithmetic") {
  CHECK(dot({1, 2, 3}, {4, -5, 6}) == 12);
  CHECK(largest_magnitude({1, -7, 3}) == 7);
  CHECK(std::isnan(largest_magnitude({1, std::nan(""), 3})));
  CHECK(add_scaled({1, 2}, -2, {3, 4}) == Vector{-5, -6});
}

TEST_CASE("matrix: products of a matrix that is not square") {
  Matrix a = matrix_of({{1, 2, 3}, {4, 5, 6}});
  CHECK(entries_of(a) == Vector{1, 4, 2, 5, 3, 6});
  CHECK(multiply(a, Vector{1, 0, -2}) == Vector{-5, -8});
  CHECK(multiply_transposed(a, {1, -1}) == Vector{-3, -3, -3});
  check_about(multiply(a, transpose(a)), matrix_of({{14, 32}, {32, 77}}), 0);
  add_outer_product(a, 2, {1, -1}, {1, 0, 3});
  check_about(a, matrix_of({{3, 2, 9}, {2, 5, 0}}), 0);
}

TEST_CASE("matrix: a matrix without columns times an empty vector is zero") {
  CHECK(multiply(Matrix(2, 0), Vector{}) == Vector{0, 0});
}

TEST_CASE("matrix: the Cholesky factor and its inverse") {
  const Matrix lower = matrix_of({{2, 0, 0}, {6, 1, 0}, {-8, 5, 3}});
  const Matrix product = matrix_of({{4, 12, -16}, {12, 37, -43}, {-16, -43, 98}});
  check_about(cholesky(product).value_or(Matrix()), lower, 1e-14);
  check_about(multiply(invert_lower_triangular(lower), lower), Matrix::identity(3), 1e-14);
}

TEST_CASE("matrix: only a finite, positive definite matrix has a Cholesky factor") {
  CHECK(!cholesky(matrix_of({{1, 2}, {2, 1}})));
  CHECK(!cholesky(matrix_of({{1, 1}, {1, 1}})));
  CHECK(!cholesky(matrix_of({{1, 0}, {0, kInfinity}})));
  CHECK(!cholesky(matrix_of({{1, 0}, {0, std::nan("")}})));
}

TEST_CASE("matrix: the inverse square root mends negative and zero eigenvalues") {
  // The eigenvalues are -4 along (1, -1, 0), 0 along (0, 0, 1) and 16 along (1, 1, 0).
  const Matrix root = inverse_square_root(matrix_of({{6, 10, 0}, {10, 6, 0}, {0, 0, 0}}), 0.01);
  check_about(multiply(root, transpose(root)),
              matrix_of({{5.0 / 32, -3.0 / 32, 0}, {-3.0 / 32, 5.0 / 32, 0}, {0, 0, 100}}), 1e-13);
  CHECK(root(0, 0) * root(1, 0) == about(-1.0 / 8, 1e-14));
}

}  // namespace gannet::test
