#define GANNET_AVX512
#include "jsdm/predict/kernels_target.hpp"
