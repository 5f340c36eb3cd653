#pragma once
#include "scr/cpu/kernels.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "scr/cpu/loops.hpp"

#include "compute/simd/end.hpp"
#endif
