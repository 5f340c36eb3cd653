// The linear algebra of R's side. R's own goes through the BLAS, whose last bits change with its
// threads and with options that other packages set, and a seed's draws would change with them.
#include <algorithm>

#include "bridge.h"
#include "compute/dense.hpp"
#include "compute/interrupts.hpp"

using namespace gannet;          // NOLINT(google-build-using-namespace)
using namespace gannet::bridge;  // NOLINT(google-build-using-namespace)

namespace {

Matrix finite_matrix(const Rcpp::NumericMatrix& x) {
  require(x.size() > 0 && all_finite(x.begin(), x.size()), "a matrix that must be finite");
  return from_r(x);
}

Rcpp::List to_r(const Spectrum& spectrum) {
  return Rcpp::List::create(Rcpp::Named("values") = spectrum.values,
                            Rcpp::Named("vectors") = bridge::to_r(spectrum.vectors));
}

}  // namespace

// Every entry is summed in the same order, so a row's result does not depend on the other rows.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_product(const Rcpp::NumericMatrix& a, const Rcpp::NumericMatrix& b) {
  require(a.ncol() == b.nrow(), "the sizes in a product");
  constexpr Index kRows = 256;  // keeps a block of `a` in cache
  const Index rows = a.nrow(), inner = a.ncol(), columns = b.ncol();
  Rcpp::NumericMatrix product(a.nrow(), b.ncol());
  RMonitor monitor;
  for (Index first = 0; first < rows; first += kRows) {
    for (Index j = 0; j < columns; ++j) {
      for (Index k = 0; k < inner; ++k) {
        add_scaled(product.begin() + j * rows + first, b[j * inner + k],
                   a.begin() + k * rows + first, std::min(kRows, rows - first));
      }
    }
    monitor.poll();
  }
  return product;
}

// The lower triangular root, or NULL if `x` is not positive definite.
// [[Rcpp::export(rng = false)]]
SEXP cpp_cholesky(const Rcpp::NumericMatrix& x) {
  require(x.nrow() == x.ncol(), "a matrix that must be square");
  const auto lower = cholesky(from_r(x));
  return lower ? static_cast<SEXP>(bridge::to_r(*lower)) : R_NilValue;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_invert_lower(const Rcpp::NumericMatrix& x) {
  require(x.nrow() == x.ncol(), "a matrix that must be square");
  return bridge::to_r(invert_lower_triangular(from_r(x)));
}

// Of a symmetric matrix, from its lower triangle.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_eigen(const Rcpp::NumericMatrix& x) {
  require(x.nrow() == x.ncol(), "a matrix that must be square");
  const Matrix symmetric = finite_matrix(x);
  RMonitor monitor;
  Spectrum spectrum;
  watched_for(1, 1, monitor, [&](Index) { spectrum = spectrum_of(symmetric); });
  return to_r(spectrum);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_singular(const Rcpp::NumericMatrix& x) {
  return to_r(singular_values_of(finite_matrix(x)));
}
