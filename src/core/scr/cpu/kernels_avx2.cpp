#define GANNET_AVX2
#include "scr/cpu/kernels_target.hpp"
