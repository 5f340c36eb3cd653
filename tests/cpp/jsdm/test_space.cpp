#include "compute/dense.hpp"
#include "compute/special.hpp"
#include "jsdm/simulation.hpp"
#include "support/compare.hpp"

namespace gannet::test {
namespace {

using spatial::Method;

constexpr Index kUnits = 60;
constexpr double kRange = 0.4;

spatial::Process scattered(Method method) {
  RandomStream random(1, Purpose::kStart, 0, 0);
  spatial::Process process{method, {Matrix(kUnits, 2), {}, 0}, {}, 4};
  for (Index i = 0; i < 2 * kUnits; ++i) process.units.coords.data()[i] = random.uniform();
  return process;
}

Matrix lattice(Index side) {
  Matrix knots(side * side, 2);
  for (Index g = 0; g < knots.rows(); ++g) {
    const Index row = g / side;
    knots(g, 0) = (static_cast<double>(g % side) + 0.5) / static_cast<double>(side);
    knots(g, 1) = (static_cast<double>(row) + 0.5) / static_cast<double>(side);
  }
  return knots;
}

Vector uneven_rows() {
  Vector rows(kUnits);
  for (Index u = 0; u < kUnits; ++u) rows[u] = static_cast<double>(1 + u % 3);
  return rows;
}

// The Kullback-Leibler divergence of the level's prior from N(0, covariance).
double divergence(const spatial::Process& process, const Matrix& covariance) {
  Monitor monitor;
  const Vector rows = uneven_rows();
  const jsdm::Field field(process, rows, {kRange}, monitor);
  const Matrix root = *cholesky(covariance);
  double sum = field.at(0)->log_determinant() - log_determinant(root);
  for (Index u = 0; u < kUnits; ++u) {
    const Vector white = field.at(0)->whiten(copy_column(root, u));
    sum += dot(white, white) - 1;
  }
  return sum / 2;
}

TEST_CASE("each spatial prior is the one that dense algebra gives") {
  for (const Method method :
       {Method::kFull, Method::kNearestNeighbours, Method::kPredictiveProcess}) {
    spatial::Process process = scattered(method);
    process.knots.coords = lattice(3);
    for (const char* name : {"exponential", "matern32", "matern52"}) {
      process.covariance = spatial::covariance_named(name);
      // The jitter on the diagonal counts for more, the nearer to singular a smooth process is.
      CHECK(divergence(process, dense_correlation(process, kUnits, kRange)) ==
            Near{0, process.covariance == 0 ? 1e-6 : 1e-4});
    }
  }
}

TEST_CASE("the approximations approach the full process as they are refined") {
  const Matrix full = dense_correlation(scattered(Method::kFull), kUnits, kRange);
  spatial::Process nearest = scattered(Method::kNearestNeighbours),
                   knotted = scattered(Method::kPredictiveProcess);
  double by_neighbours = kInfinity, by_knots = kInfinity;
  for (const Index step : {2, 4, 8, 16}) {
    nearest.neighbours = step;
    knotted.knots.coords = lattice(step);
    const double closer = divergence(nearest, full), denser = divergence(knotted, full);
    CHECK(closer < by_neighbours / 2);
    CHECK(denser < by_knots * 0.8);
    by_neighbours = closer;
    by_knots = denser;
  }
  nearest.neighbours = kUnits;
  knotted.knots.coords = knotted.units.coords;
  CHECK(divergence(nearest, full) == Near{0, 1e-6});
  CHECK(divergence(knotted, full) == Near{0, 1e-4});
}

TEST_CASE("distances that give no correlation are refused") {
  Monitor monitor;
  const spatial::Process process{
      Method::kFull, {{}, matrix_of({{0, 0.01, 9}, {0.01, 0, 0.01}, {9, 0.01, 0}}), 0}, {}};
  const Vector rows(3, 1);
  CHECK_THROWS_AS(jsdm::Field(process, rows, {1}, monitor).at(0), std::runtime_error);
}

}  // namespace
}  // namespace gannet::test
