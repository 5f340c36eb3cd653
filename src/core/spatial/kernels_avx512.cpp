#include "spatial/kernels.hpp"

#if GANNET_WIDE_VECTORS
#define GANNET_AVX512
#include "compute/simd/begin.hpp"

#include "spatial/loops.hpp"

#include "compute/simd/end.hpp"
#endif
