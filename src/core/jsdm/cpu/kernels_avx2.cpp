#define GANNET_AVX2
#include "jsdm/cpu/kernels_target.hpp"
