#pragma once
#include "scr/signals/kernels.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "scr/signals/loops.hpp"

#include "compute/simd/end.hpp"
#endif
