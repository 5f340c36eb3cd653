#pragma once

#include "bridge.h"
#include "scr/marks.hpp"

namespace gannet::bridge {

// From the `marks` of a specification and of its strata, which R/scr-marks-tables.R builds.
scr::MarksDesign to_marks_design(const Rcpp::List& specification);

}  // namespace gannet::bridge
