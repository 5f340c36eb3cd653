#pragma once
#include "jsdm/cpu/kernels.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "jsdm/cpu/loops.hpp"

#include "compute/simd/end.hpp"
#endif
