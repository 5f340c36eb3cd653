#include "jsdm/family_simulation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/special.hpp"

namespace gannet::test {
namespace {

using Engine = std::mt19937_64;

constexpr Index kClasses = 5, kVisits = 3;

double normal(Engine& engine) { return std::normal_distribution<double>()(engine); }
double gamma(double shape, Engine& engine) {
  return std::gamma_distribution<double>(shape, 1)(engine);
}

double wind(Index row, Index visit) {
  return static_cast<float>(std::sin(static_cast<double>(2 + 3 * row + 7 * visit * visit)));
}

bool has_family(const jsdm::Model& model, jsdm::Family family) {
  for (Index j = 0; j < model.species(); ++j) {
    if (model.responses.summary(j).family == family) return true;
  }
  return false;
}

void draw_thresholds(World& world, Engine& engine) {
  if (has_family(world.model, kOrdinal)) world.model.classes = kClasses;
  // With sharp betas and modest predictors, no share is too near 0 or 1 for single precision.
  world.model.share_precision = {{4, 0.01}, false};
  world.model.share_damping = Vector(world.model.species(), 0.005);
  jsdm::Shapes& shapes = world.state.shapes = jsdm::starting_shapes(world.model);
  for (double& mean : shapes.gap_means) mean = -0.5 + normal(engine);
  if (!shapes.gap_means.empty()) shapes.gap_precision = gamma(2, engine) / 0.3;
  for (Index j = 0; j < world.model.species(); ++j) {
    const jsdm::Family family = world.model.responses.summary(j).family;
    if (family == kOrderedBeta) {
      shapes.thresholds(0, j) = -1 + 2 * normal(engine);
      shapes.thresholds(1, j) = shapes.thresholds(0, j) + std::exp(1.2 + 0.7 * normal(engine));
    }
    for (Index k = 1; k + 1 < kClasses && family == kOrdinal; ++k) {
      shapes.thresholds(k, j) =
          shapes.thresholds(k - 1, j) +
          std::exp(shapes.gap_means[k - 1] + normal(engine) / std::sqrt(shapes.gap_precision));
    }
  }
}

void draw_detection(World& world, Engine& engine) {
  const Index rows = world.model.responses.rows();
  Matrix design(rows * kVisits, 2);
  for (Index i = 0; i < design.rows(); ++i) {
    design(i, 0) = 1;
    design(i, 1) = wind(i % rows, i / rows);
  }
  world.model.responses.set_visit_design(design);
  world.model.detection_mean_variance = 0.49;
  world.model.detection_precision = {3, 1};
  jsdm::Detection& detection = world.state.detection =
      jsdm::starting_detection(world.model.responses);
  for (Index a = 0; a < 2; ++a) {
    detection.means[a] = 0.7 * normal(engine);
    detection.precisions[a] = gamma(3, engine);
    for (Index j = 0; j < world.model.species(); ++j) {
      detection.coefficients(a, j) =
          detection.means[a] + normal(engine) / std::sqrt(detection.precisions[a]);
    }
  }
}

// By inversion, from the chances' recursion.
double draw_positive_count(double mean, double size, Engine& engine) {
  const double log_zero = -size * std::log1p(mean / size);
  double left = std::uniform_real_distribution<double>()(engine) * -std::expm1(log_zero);
  double log_chance = log_zero;
  for (int y = 1; y < 10'000'000; ++y) {
    log_chance += std::log((size + y - 1) / y * mean / (mean + size));
    left -= std::exp(log_chance);
    if (left <= 0) return y;
  }
  return std::round(mean);
}

}  // namespace

void draw_shapes_and_detection(World& world, Engine& engine) {
  draw_thresholds(world, engine);
  if (has_family(world.model, kOccupancy)) draw_detection(world, engine);
}

double draw_shaped(const World& world, Index species, double z, Engine& engine) {
  const jsdm::Family family = world.model.responses.summary(species).family;
  const double size = world.state.sizes[species];
  if (family == kPositiveCount) return draw_positive_count(std::exp(z), size, engine);
  const Matrix& thresholds = world.state.shapes.thresholds;
  const double latent = z + (family == kOrderedBeta ? normal(engine) : 0);
  double passed = 0;
  for (Index k = 0; k < thresholds.rows(); ++k) passed += latent > thresholds(k, species) ? 1 : 0;
  if (family == kOrdinal) return passed;
  if (passed != 1) return passed / 2;
  const double first = gamma(size * normal_cdf(z), engine) + 1e-300;
  return std::clamp(first / (first + gamma(size * normal_cdf(-z), engine)), 1e-20, 1 - 1e-7);
}

Vector draw_visits(const World& world, Index species, Vector& y, Engine& engine) {
  const Matrix& alpha = world.state.detection.coefficients;
  const Index rows = size_of(y);
  Vector visits(rows * kVisits, std::numeric_limits<double>::quiet_NaN());
  for (Index i = 0; i < rows; ++i) {
    if (std::isnan(y[i])) continue;
    const bool is_present = y[i] > 0;
    y[i] = 0;
    for (Index k = 0; k < kVisits; ++k) {
      if ((i + k + species) % 5 == 0) continue;
      const double link = alpha(0, species) + alpha(1, species) * wind(i, k);
      visits[i + rows * k] = is_present && link + normal(engine) > 0 ? 1 : 0;
      y[i] = std::max(y[i], visits[i + rows * k]);
    }
  }
  return visits;
}

}  // namespace gannet::test
