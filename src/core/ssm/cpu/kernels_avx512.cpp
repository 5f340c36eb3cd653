#include "ssm/machine.hpp"

#if GANNET_WIDE_VECTORS
#define GANNET_AVX512
#include "compute/simd/begin.hpp"

#include "ssm/cpu/loops.hpp"

#include "compute/simd/end.hpp"
#endif
