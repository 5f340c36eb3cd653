#include "scr/signals/kernels_target.hpp"
