#pragma once

#include "bridge.h"
#include "jsdm/model.hpp"

namespace gannet::bridge {

std::vector<jsdm::Family> to_jsdm_families(const Rcpp::List& list);

spatial::Places to_places(const Rcpp::List& list);

// From the list of jsdm_process() in R.
spatial::Process to_process(const Rcpp::List& list);

// From the list that R/jsdm-specification.R builds.
jsdm::Model to_jsdm_model(const Rcpp::List& specification);

}  // namespace gannet::bridge
