#define GANNET_AVX2
#include "scr/effects/kernels_target.hpp"
