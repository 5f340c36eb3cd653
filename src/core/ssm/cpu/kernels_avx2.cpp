#define GANNET_AVX2
#include "ssm/cpu/kernels_target.hpp"
