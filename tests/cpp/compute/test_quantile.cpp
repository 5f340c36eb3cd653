#include "compute/quantile.hpp"

#include <algorithm>
#include <cmath>

#include "support/compare.hpp"

namespace gannet::test {

TEST_CASE("quantile: it interpolates the sorted values, with ties and at either end") {
  for (const Index count : {1, 2, 7, 1000}) {
    Vector values(count);
    for (Index i = 0; i < count; ++i)
      values[i] = std::round(300 * std::sin(static_cast<double>(i * i)));
    Vector sorted = values;
    std::sort(sorted.begin(), sorted.end());
    for (const double probability : {0.0, 0.025, 0.3, 0.5, 0.975, 1.0}) {
      const double place = probability * static_cast<double>(count - 1);
      const double low = sorted[static_cast<Index>(std::floor(place))];
      const double high = sorted[static_cast<Index>(std::ceil(place))];
      Vector copy = values;
      CHECK(quantile_of(copy.data(), count, probability) ==
            about(low + (place - std::floor(place)) * (high - low), 1e-11));
    }
  }
}

}  // namespace gannet::test
