#define GANNET_AVX2
#include "jsdm/predict/kernels_target.hpp"
