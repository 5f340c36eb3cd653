#include "spatial/kernels.hpp"

#include "compute/simd/begin.hpp"

#include "spatial/loops.hpp"

#include "compute/simd/end.hpp"
