#include "jsdm/families/family.hpp"

#include <algorithm>
#include <vector>

#include "compute/require.hpp"

#include "compute/simd/begin.hpp"

#include "compute/simd/singles_math.hpp"

#include "jsdm/families/all.hpp"

#include "compute/simd/end.hpp"

namespace gannet::jsdm {
namespace {

namespace response = gannet::baseline::response;

template <typename... F>
std::vector<FamilyProperties> table_of(response::List<F...> /*families*/) {
  return {{F::kName, F::kVariance, F::kHasLatent, F::kIsBinary, F::kHasTrials, F::kHasSize,
           F::kHasVisits, F::kIsScaleFree, F::kInterweaves, F::kStepping, F::kShape, F::can_give,
           F::typical_predictor, F::information_share}...};
}

const std::vector<FamilyProperties>& table() {
  static const std::vector<FamilyProperties> all = table_of(response::Families{});
  return all;
}

}  // namespace

const FamilyProperties& properties_of(Family family) { return table()[static_cast<Index>(family)]; }

Family family_named(const std::string& name) {
  const auto found =
      std::find_if(table().begin(), table().end(),
                   [&](const FamilyProperties& properties) { return name == properties.name; });
  require(found != table().end(), "a family");
  return static_cast<Family>(found - table().begin());
}

}  // namespace gannet::jsdm
