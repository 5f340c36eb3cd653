#pragma once

#include "jsdm/state.hpp"

namespace gannet::jsdm {

// The niches as users see them, where any axes give way to their candidates.
struct ReportedNiches {
  Matrix beta;  // species by covariates
  Matrix gamma, v;
  double rho;
};

ReportedNiches reported_niches(const Chain& chain);

}  // namespace gannet::jsdm
