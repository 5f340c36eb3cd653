#include "compute/simd/probe.hpp"

#if GANNET_WIDE_VECTORS
#define GANNET_AVX2
#include "compute/simd/begin.hpp"

#include "compute/simd/probe_loop.hpp"

#include "compute/simd/end.hpp"
#endif
