#include "ssm/cpu/kernels_target.hpp"
