#include "jsdm/predict/kernels_target.hpp"
