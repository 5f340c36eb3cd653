#pragma once

#include "bridge.h"
#include "scr/model.hpp"

namespace gannet::bridge {

scr::PathGraph to_path_graph(const Rcpp::List& graph);

// With only its recruitment and intervals.
scr::OpenDesign to_demography_design(const Rcpp::List& open);

// From the list that R/scr-specification.R builds.
scr::DetectionFunction to_detection_function(const Rcpp::List& specification);
scr::Model to_scr_model(const Rcpp::List& specification);

}  // namespace gannet::bridge
