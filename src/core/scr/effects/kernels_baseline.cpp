#include "scr/effects/kernels_target.hpp"
