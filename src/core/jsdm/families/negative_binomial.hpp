#pragma once
// y is negative binomial with mean exp(Z) and an estimated size, and Z has a fixed variance.

#include "jsdm/families/counts.hpp"

namespace gannet::GANNET_TARGET::response {

struct NegativeBinomial : Counts<true> {
  static constexpr const char* kName = "negative_binomial";

  // Without the terms that are free of z.
  template <typename V>
  static GANNET_FORMULA V dispersion_gain(const jsdm::DispersionTask& task, const V& y, const V& z,
                                          const V& /*mean*/, const V& /*residual*/) {
    const float size = task.size, new_size = task.new_size;
    const V expected = single_exp(bounded(z));
    return single_log1p(expected / size) * size - single_log1p(expected / new_size) * new_size -
           y * single_log1p((new_size - size) / (expected + size));
  }
};

}  // namespace gannet::GANNET_TARGET::response
