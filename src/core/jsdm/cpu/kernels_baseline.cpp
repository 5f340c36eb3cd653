#include "jsdm/cpu/kernels_target.hpp"
