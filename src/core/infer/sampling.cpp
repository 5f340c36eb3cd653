#include "infer/sampling.hpp"

#include <stdexcept>

namespace gannet::infer {

Evaluation evaluate_mode(LogDensity& density) {
  Evaluation mode = density.evaluate({Vector(density.dimension())}, Need::kGradient)[0];
  if (!mode.possible()) throw std::runtime_error("The posterior is zero at its own mode.");
  return mode;
}

Moments update_moments(const Moments& guess, const std::vector<Vector>& points,
                       const Vector& weights, double effective_size) {
  const Index size = size_of(guess.mean);
  const double share = effective_size / (effective_size + 5 + 3 * static_cast<double>(size));
  Vector mean(size);
  for (Index i = 0; i < size_of(points); ++i) mean = add_scaled(mean, weights[i], points[i]);
  Matrix covariance = multiply(guess.root, transpose(guess.root));
  for (Index i = 0; i < size * size; ++i) covariance.data()[i] *= 1 - share;
  for (Index i = 0; i < size_of(points); ++i) {
    const Vector offset = add_scaled(points[i], -1, mean);
    add_outer_product(covariance, share * weights[i], offset, offset);
  }
  return {add_scaled(mean, 1 - share, add_scaled(guess.mean, -1, mean)),
          cholesky(covariance).value_or(guess.root)};
}

}  // namespace gannet::infer
