#define GANNET_AVX512
#include "scr/signals/kernels_target.hpp"
