#include "jsdm/predict/kernels.hpp"

#include "compute/simd/begin.hpp"

#include "jsdm/predict/unit_loops.hpp"

#include "compute/simd/end.hpp"
