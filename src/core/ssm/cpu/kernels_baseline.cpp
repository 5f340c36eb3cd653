#include "ssm/machine.hpp"

#include "compute/simd/begin.hpp"

#include "ssm/cpu/loops.hpp"

#include "compute/simd/end.hpp"
