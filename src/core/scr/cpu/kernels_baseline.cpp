#include "scr/cpu/kernels.hpp"

#include "compute/simd/begin.hpp"

#include "scr/cpu/loops.hpp"

#include "compute/simd/end.hpp"
