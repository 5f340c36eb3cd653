#define GANNET_AVX2
#include "scr/signals/kernels_target.hpp"
