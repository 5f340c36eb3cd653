#include "jsdm/predict/kernels.hpp"

#if GANNET_WIDE_VECTORS
#define GANNET_AVX2
#include "compute/simd/begin.hpp"

#include "jsdm/predict/unit_loops.hpp"

#include "compute/simd/end.hpp"
#endif
