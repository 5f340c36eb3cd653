#pragma once
#include "jsdm/predict/kernels.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "jsdm/predict/unit_loops.hpp"

#include "compute/simd/end.hpp"
#endif
