#pragma once

#include <utility>
#include <vector>

#include "infer/log_density.hpp"

namespace gannet::infer {

// Another density in the coordinates y, where its own are centre + scale * y.
class Affine final : public LogDensity {
 public:
  Affine(LogDensity& inner, Vector centre, Matrix scale)
      : inner_(inner), centre_(std::move(centre)), scale_(std::move(scale)) {}

  Index dimension() const override { return scale_.columns(); }

  std::vector<Evaluation> evaluate(const std::vector<Vector>& points, Need need) override {
    std::vector<Vector> mapped;
    mapped.reserve(points.size());
    for (const Vector& y : points) mapped.push_back(add_scaled(centre_, 1, multiply(scale_, y)));
    std::vector<Evaluation> results = inner_.evaluate(mapped, need);
    for (Evaluation& result : results) {
      if (need == Need::kGradient && result.possible()) {
        result.gradient = multiply_transposed(scale_, result.gradient);
      }
    }
    return results;
  }

 private:
  LogDensity& inner_;
  Vector centre_;
  Matrix scale_;
};

}  // namespace gannet::infer
