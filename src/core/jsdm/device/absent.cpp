// Stands in for cells.cu in a build without CUDA.
#include "compute/device/refusal.hpp"
#include "jsdm/cells.hpp"

namespace gannet::jsdm {

ChainCells make_device_cells(const Responses& /*responses*/, Index /*predictors*/,
                             Index /*chains*/) {
  gannet::device::refuse();
}

}  // namespace gannet::jsdm
