#include "spatial/kernels_target.hpp"
