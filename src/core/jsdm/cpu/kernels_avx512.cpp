#define GANNET_AVX512
#include "jsdm/cpu/kernels_target.hpp"
