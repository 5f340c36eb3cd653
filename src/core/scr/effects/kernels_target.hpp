#pragma once
#include "scr/effects/kernels.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "scr/effects/loops.hpp"

#include "compute/simd/end.hpp"
#endif
