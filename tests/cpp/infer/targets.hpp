#pragma once
// Densities whose modes and moments are known.

#include <cmath>
#include <functional>
#include <utility>

#include "infer/log_density.hpp"

namespace gannet::test {

// A density from a function that gives its value and gradient. A draw keeps the point itself.
class Target final : public infer::LogDensity {
 public:
  using Function = std::function<infer::Evaluation(const Vector&)>;
  Target(Index dimension, Function function)
      : dimension_(dimension), function_(std::move(function)) {}

  Index dimension() const override { return dimension_; }
  Index evaluations() const { return evaluations_; }

  std::vector<infer::Evaluation> evaluate(const std::vector<Vector>& points,
                                          infer::Need need) override {
    std::vector<infer::Evaluation> results;
    for (const Vector& point : points) {
      infer::Evaluation& result = results.emplace_back(function_(point));
      if (need == infer::Need::kValue) result.gradient.clear();
      if (result.possible()) result.derived = point;
    }
    evaluations_ += size_of(points);
    return results;
  }

 private:
  Index dimension_;
  Function function_;
  Index evaluations_ = 0;
};

inline Target normal_target(const Vector& mean, const Matrix& precision) {
  return {size_of(mean), [=](const Vector& x) {
            infer::Evaluation out{0, Vector(x.size()), {}};
            for (Index i = 0; i < size_of(x); ++i) {
              for (Index j = 0; j < size_of(x); ++j) {
                out.gradient[i] -= precision(i, j) * (x[j] - mean[j]);
              }
              out.value += out.gradient[i] * (x[i] - mean[i]) / 2;
            }
            return out;
          }};
}

inline Target standard_normal_target(Index dimension) {
  return normal_target(Vector(dimension), Matrix::identity(dimension));
}

inline Target flat_target(Index dimension) {
  return normal_target(Vector(dimension), Matrix(dimension, dimension));
}

// Skewed, with its mode at 0: shape * exp(x) has the gamma distribution of that shape.
inline Target log_gamma_target(double shape) {
  return {
      1, [=](const Vector& x) {
        return infer::Evaluation{shape * (x[0] - std::exp(x[0])), {-shape * std::expm1(x[0])}, {}};
      }};
}

// The standard normal, made impossible below `wall`.
inline Target walled_target(double wall) {
  return {1, [=](const Vector& x) {
            if (x[0] < wall) return infer::Evaluation{};
            return infer::Evaluation{-x[0] * x[0] / 2, {-x[0]}, {}};
          }};
}

// x is standard normal, and given x, y is normal about bend * x^2 with SD `width`.
inline Target banana_target(double bend, double width) {
  return {2, [=](const Vector& x) {
            const double z = (x[1] - bend * x[0] * x[0]) / width;
            return infer::Evaluation{
                -(x[0] * x[0] + z * z) / 2, {x[0] * (2 * bend * z / width - 1), -z / width}, {}};
          }};
}

}  // namespace gannet::test
