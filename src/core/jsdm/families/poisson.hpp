#pragma once
// y is Poisson with mean exp(Z), and Z has a fixed variance, by default 0.

#include "jsdm/families/counts.hpp"

namespace gannet::GANNET_TARGET::response {

struct Poisson : Counts<false> {
  static constexpr const char* kName = "poisson";
};

}  // namespace gannet::GANNET_TARGET::response
