#define GANNET_AVX2
#include "spatial/kernels_target.hpp"
