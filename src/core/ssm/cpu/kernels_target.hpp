#pragma once
#include "ssm/machine.hpp"

#ifdef GANNET_BUILDS_TARGET
#include "compute/simd/begin.hpp"

#include "ssm/cpu/loops.hpp"

#include "compute/simd/end.hpp"
#endif
