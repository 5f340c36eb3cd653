#pragma once
// The plain records that cross into the kernels.
//
// Arrays with a value for each row are stored in blocks of kBlockRows rows. Within a block each
// column is contiguous, so a vector or a warp holds neighbouring rows of one species.

#include <cstdint>

#include "jsdm/families/family.hpp"

namespace gannet::jsdm {

constexpr Index kBlockRows = 64;

GANNET_HOST_DEVICE constexpr Index place_of(Index row, Index column, Index columns) {
  return (row / kBlockRows * columns + column) * kBlockRows + row % kBlockRows;
}

// `signs` has a column for each visit within each species: 1 at a detection, -1 at a miss and 0
// where there was no visit. `design` has one for each covariate within each visit.
template <template <typename> class View>
struct VisitArrays {
  View<const std::int8_t> signs;
  View<const float> design;
  Index count = 0, covariates = 0;
};

// `signs` is 0 at a missing cell, -1 at the absence of a binary species and otherwise 1. `values`,
// `trials` and `offsets` are empty if no species needs them. `latent` is Z less the offset.
// `curvatures` are the means that the warm-up learns, if a species needs them. `misses` are
// the chances that every visit would miss a species, where they did, if any species has visits.
template <template <typename> class View>
struct CellArrays {
  View<const std::int8_t> signs;
  View<const float> values, trials, offsets;
  View<float> latent, curvatures;
  Index species;
  VisitArrays<View> visits;
  View<float> misses;
};

}  // namespace gannet::jsdm
