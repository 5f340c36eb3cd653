#pragma once
// y is Poisson with mean exp(Z), and the variance of Z is estimated.

#include "jsdm/families/counts.hpp"

namespace gannet::GANNET_TARGET::response {

struct LognormalPoisson : Counts<false> {
  static constexpr const char* kName = "lognormal_poisson";
  static constexpr Variance kVariance = Variance::kEstimated;
  static constexpr bool kInterweaves = true;

  template <typename V>
  static GANNET_FORMULA V dispersion_gain(const jsdm::DispersionTask& task, const V& y, const V& z,
                                          const V& mean, const V& residual) {
    const V shift = mean * (task.mean_scale - 1), held = (residual - shift) / task.residual_scale;
    return where_below(
        y, task.free_below, count_gain(y, z, shift + residual * (task.residual_scale - 1), 0.0F),
        (residual - held) * (residual + held) * (0.5F / task.variance) - task.log_residual_scale);
  }
};

}  // namespace gannet::GANNET_TARGET::response
