#include "jsdm/hamiltonian.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/interrupts.hpp"
#include "jsdm/formulas/overrelaxation.hpp"

namespace gannet::jsdm {
namespace {

// In radians of a normal's orbit. A quarter turn would give an independent draw. A longer path
// over-relaxes, which speeds the slow trade between loadings and factors.
constexpr double kPathLength = 2.6, kQuarterTurn = 1.5;
constexpr Index kMostLeaps = 8;

// Mostly near the usual size. A few are far shorter, in case an item's R is much too wide.
double draw_leap(double usual, RandomStream& random) {
  constexpr double kShortShare = 0.08;
  const double u = random.uniform();
  return usual * (u < kShortShare ? 0.7 * std::pow(0.02, u / kShortShare) : 0.7 + 0.6 * u);
}

bool is_taken(double gain, bool has_climbed, RandomStream& random) {
  return std::isfinite(gain) && (has_climbed || accepts(gain, random));
}

}  // namespace

void NormalPriorDensity::add_item(Matrix precision, Vector gradient, const double* curvatures,
                                  const char* subject) {
  roots_.push_back(root_with(precision, curvatures, subject));
  precisions_.push_back(std::move(precision));
  gradients_.push_back(std::move(gradient));
}

void NormalPriorDensity::subtract_pull(Index item, const Matrix& steps, double* out) const {
  for (Index a = 0; a < steps.rows(); ++a)
    out[a] -= dot(column_of(precisions_[item], a), column_of(steps, item), steps.rows());
}

Matrix NormalPriorDensity::gradient(const Matrix& steps) {
  Matrix out = data_gradient(steps);
  for (Index i = 0; i < steps.columns(); ++i) {
    for (Index a = 0; a < steps.rows(); ++a) out(a, i) += gradients_[i][a];
    subtract_pull(i, steps, column_of(out, i));
  }
  return out;
}

// The prior's gain is the step times the mean of its gradients at the two ends.
Vector NormalPriorDensity::gain(const Matrix& steps) {
  Vector out = data_gain(steps), after;
  for (Index i = 0; i < steps.columns(); ++i) {
    after = gradients_[i];
    subtract_pull(i, steps, after.data());
    for (Index a = 0; a < steps.rows(); ++a)
      out[i] += steps(a, i) * (gradients_[i][a] + after[a]) / 2;
  }
  return out;
}

void NormalPriorDensity::note_steps(const Matrix& steps) {
  for (Index i = 0; i < steps.columns(); ++i) subtract_pull(i, steps, gradients_[i].data());
}

void NormalPriorDensity::colour(Index item, Vector& x) const { solve_transposed(roots_[item], x); }
void NormalPriorDensity::colour_transposed(Index item, Vector& x) const {
  solve_lower(roots_[item], x);
}

// The leapfrog starts and ends with half a drift, so it needs no gradient at either end.
Matrix hamiltonian_steps(StepDensity& density, Index dimension, Index items, RandomStream& random,
                         bool climbs) {
  const double length = climbs ? kQuarterTurn : kPathLength;
  const double longest = 1.15 / std::pow(static_cast<double>(dimension + 2), 0.25);
  const Index leaps = std::min(static_cast<Index>(std::ceil(length / longest)), kMostLeaps);
  Vector momenta = normals(dimension * items, random), sizes(items), energies(items), x(dimension);
  Matrix steps(dimension, items), gradients;
  for (Index leap = 0; leap <= leaps; ++leap) {
    heed_interrupt();
    if (leap > 0) gradients = density.gradient(steps);
    for (Index i = 0; i < items; ++i) {
      double* momentum = &momenta[i * dimension];
      if (leap == 0) {
        sizes[i] = draw_leap(std::min(longest, length / static_cast<double>(leaps)), random);
        energies[i] = dot(momentum, momentum, dimension) / 2;
      } else {
        std::copy_n(column_of(gradients, i), dimension, x.begin());
        density.colour_transposed(i, x);
        for (Index a = 0; a < dimension; ++a) momentum[a] += sizes[i] * x[a];
      }
      std::copy_n(momentum, dimension, x.begin());
      density.colour(i, x);
      const double drift = leap == 0 || leap == leaps ? sizes[i] / 2 : sizes[i];
      for (Index a = 0; a < dimension; ++a) steps(a, i) += drift * x[a];
    }
  }
  const Vector gains = density.gain(steps);
  for (Index i = 0; i < items; ++i) {
    const double* momentum = &momenta[i * dimension];
    const double gain = gains[i] + energies[i] - dot(momentum, momentum, dimension) / 2;
    if (!is_taken(gain, climbs && gains[i] > 0, random))
      std::fill_n(column_of(steps, i), dimension, 0.0);
  }
  return steps;
}

Matrix root_with(Matrix precision, const double* curvatures, const char* subject) {
  for (Index a = 0; a < precision.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) precision(a, b) += *curvatures++;
    // The sums are in single precision, so may fall just short of positive definite.
    precision(a, a) += 1e-5 * curvatures[-1];
  }
  factorise_or_fail(precision, subject);
  return precision;
}

}  // namespace gannet::jsdm
