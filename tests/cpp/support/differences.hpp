#pragma once

#include "infer/log_density.hpp"
#include "support/compare.hpp"

namespace gannet::test {

// The five-point difference, whose error is of order width^4.
template <typename Function>
double numerical_slope(const Function& f, double x, double width = 1e-3) {
  return (8 * (f(x + width) - f(x - width)) - (f(x + 2 * width) - f(x - 2 * width))) / (12 * width);
}

template <typename Function>
Vector numerical_gradient(const Function& f, const Vector& point, double width = 1e-3) {
  Vector gradient;
  for (Index j = 0; j < size_of(point); ++j) {
    const auto along = [&](double x) {
      Vector moved = point;
      moved[j] = x;
      return f(moved);
    };
    gradient.push_back(numerical_slope(along, point[j], width));
  }
  return gradient;
}

inline double value_at(infer::LogDensity& density, const Vector& point) {
  return density.evaluate({point}, infer::Need::kValue)[0].value;
}

inline infer::Evaluation gradient_at(infer::LogDensity& density, const Vector& point) {
  return density.evaluate({point}, infer::Need::kGradient)[0];
}

inline void check_gradient(infer::LogDensity& density, const Vector& point, double tolerance) {
  check_about(gradient_at(density, point).gradient,
              numerical_gradient([&](const Vector& x) { return value_at(density, x); }, point),
              tolerance);
}

}  // namespace gannet::test
