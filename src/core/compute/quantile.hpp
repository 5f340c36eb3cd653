#pragma once

#include "compute/view.hpp"

namespace gannet {

// R's default quantile, of one or more values with no NaN among them. It reorders them.
double quantile_of(double* values, Index count, double probability);

}  // namespace gannet
