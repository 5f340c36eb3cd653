#include "scr/cpu/kernels_target.hpp"
