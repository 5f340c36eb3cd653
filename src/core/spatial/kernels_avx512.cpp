#define GANNET_AVX512
#include "spatial/kernels_target.hpp"
