#pragma once
// The work that costs cells times draws times detectors, on either backend.

#include <memory>
#include <vector>

#include "compute/backend.hpp"
#include "compute/matrix.hpp"
#include "scr/effects/kernels.hpp"

namespace gannet::scr::effects {

// Weighted draws of a field, and the hazards that they multiply.
struct Sample {
  const Matrix& multipliers;  // draws by sites
  const Matrix& log_weights;  // of the draws
  const Matrix& hazards;      // cells by rows
  const std::vector<DrawSum>& sums;
};

struct SampleAdjoints {
  Matrix multipliers, log_weights, hazards;
};

class DrawSums {
 public:
  virtual ~DrawSums() = default;

  // For each cell, the log of the sum over draws of what formulas.hpp gives.
  virtual Vector log_means(const Sample& sample) = 0;

  virtual SampleAdjoints reverse(const Sample& sample, const Vector& log_means,
                                 const Vector& adjoints) = 0;
};

// Several threads may use the CPU's at once, and only one the device's.
std::unique_ptr<DrawSums> make_draw_sums(const Kernels& kernels, const Backend& backend);
std::unique_ptr<DrawSums> make_device_draw_sums();

// Draws by cells: each cell's `shares` of the whole, divided between the draws.
Matrix draw_shares(const Kernels& kernels, const Sample& sample, const Vector& log_means,
                   const Vector& shares);

}  // namespace gannet::scr::effects
