#pragma once
#include "spatial/kernels.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "spatial/loops.hpp"

#include "compute/simd/end.hpp"
#endif
