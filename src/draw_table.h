#pragma once

#include "bridge.h"

namespace gannet::bridge {

// An R matrix with a row for each draw, which any thread may fill.
class DrawTable {
 public:
  DrawTable(Index rows, Index columns) : rows_(rows) {
    require(rows < 2'000'000'000 && columns < 2'000'000'000, "the number of draws");
    matrix_ = Rcpp::NumericMatrix(static_cast<int>(rows), static_cast<int>(columns));
    data_ = matrix_.begin();
  }
  void set(Index row, Index column, double value) const { data_[row + column * rows_] = value; }
  void set(Index row, const double* values, Index count) const {
    for (Index column = 0; column < count; ++column) set(row, column, values[column]);
  }
  // The transpose of some columns.
  void set(Index row, const Matrix& values, Range columns) const {
    for (Index j = 0; j < values.rows(); ++j) {
      for (Index c = 0; c < columns.size(); ++c)
        set(row, j * columns.size() + c, values(j, columns.begin + c));
    }
  }
  const Rcpp::NumericMatrix& matrix() const { return matrix_; }

 private:
  Rcpp::NumericMatrix matrix_;
  double* data_;
  Index rows_;
};

}  // namespace gannet::bridge
