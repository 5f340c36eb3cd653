// Apart from matrix.cpp, so that the two compile side by side.
#include "compute/dense.hpp"

#define EIGEN_DONT_PARALLELIZE
#include <Eigen/SVD>

#include <algorithm>

namespace gannet {

Spectrum singular_values_of(const Matrix& a) {
  const Index size = a.columns();
  const Eigen::JacobiSVD<Eigen::MatrixXd> parts(
      Eigen::Map<const Eigen::MatrixXd>(a.data(), a.rows(), size), Eigen::ComputeFullV);
  Spectrum spectrum{Vector(size), Matrix(size, size)};
  for (Index j = 0; j < size; ++j) {
    if (j < a.rows()) spectrum.values[size - 1 - j] = parts.singularValues()[j];
    std::copy_n(parts.matrixV().col(j).data(), size, column_of(spectrum.vectors, size - 1 - j));
  }
  return spectrum;
}

}  // namespace gannet
