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
                                          const V& residual) {
    return count_gain(y, z, residual * (task.residual_scale - 1), 0.0F);
  }
};

}  // namespace gannet::GANNET_TARGET::response
