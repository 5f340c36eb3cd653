#define GANNET_AVX512
#include "scr/cpu/kernels_target.hpp"
