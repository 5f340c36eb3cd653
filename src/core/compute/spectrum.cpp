// Eigenvalues and singular values, by Eigen.
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "compute/dense.hpp"
#include "compute/interrupts.hpp"

namespace gannet {
namespace {

constexpr Index kMostQuickRows = 300;  // these take under 0.1 s

Eigen::Map<const Eigen::MatrixXd> mapped(const Matrix& a) {
  return {a.data(), a.rows(), a.columns()};
}

Spectrum decompose(const Matrix& symmetric) {
  const Index size = symmetric.rows();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(mapped(symmetric));
  Spectrum spectrum{Vector(size), Matrix(size, size)};
  std::copy_n(solver.eigenvalues().data(), size, spectrum.values.data());
  std::copy_n(solver.eigenvectors().data(), size * size, spectrum.vectors.data());
  return spectrum;
}

}  // namespace

// Eigen cannot be interrupted. So a long solve gets a thread that owns all that it uses, and an
// interrupt leaves that thread to finish unheeded.
Spectrum spectrum_of(Matrix symmetric) {
  if (symmetric.rows() <= kMostQuickRows) return decompose(symmetric);
  std::packaged_task<Spectrum()> task([a = std::move(symmetric)] { return decompose(a); });
  std::future<Spectrum> result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
    heed_interrupt();
  return result.get();
}

Spectrum singular_values_of(const Matrix& a) {
  const Index size = a.columns();
  const Eigen::JacobiSVD<Eigen::MatrixXd> parts(mapped(a), Eigen::ComputeFullV);
  Spectrum spectrum{Vector(size), Matrix(size, size)};
  for (Index j = 0; j < size; ++j) {
    if (j < a.rows()) spectrum.values[size - 1 - j] = parts.singularValues()[j];
    std::copy_n(parts.matrixV().col(j).data(), size, column_of(spectrum.vectors, size - 1 - j));
  }
  return spectrum;
}

}  // namespace gannet
