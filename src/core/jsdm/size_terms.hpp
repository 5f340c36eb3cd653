#pragma once
// The parts of a species' log-likelihood that depend on its size and not on the linear predictor.

#include "jsdm/families/family.hpp"

namespace gannet::jsdm {

// The change in the sum over counts y of log(gamma(size + y) / gamma(size)).
double rising_gain(const SpeciesSummary& summary, double from, double to);

// The change in what beta_kernel() leaves out, for each share.
double precision_gain(double from, double to);

}  // namespace gannet::jsdm
