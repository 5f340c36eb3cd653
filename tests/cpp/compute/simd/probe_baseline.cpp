#include "compute/simd/probe.hpp"

#include "compute/simd/begin.hpp"

#include "compute/simd/probe_loop.hpp"

#include "compute/simd/end.hpp"
