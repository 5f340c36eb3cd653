#define GANNET_AVX512
#include "ssm/cpu/kernels_target.hpp"
