#define GANNET_AVX512
#include "scr/effects/kernels_target.hpp"
