#include "jsdm/size_terms.hpp"

#include <cmath>

#include "compute/log_gamma.hpp"

namespace gannet::jsdm {
namespace {

// By Stirling's series, for x of 8 or more, less a constant. It is far quicker than log_gamma().
double stirling(double x) {
  const double inverse = 1 / x, square = inverse * inverse;
  return (x - 0.5) * std::log(x) - x + inverse * (1.0 / 12 - square * (1.0 / 360 - square / 1260));
}

}  // namespace

double rising_gain(const SpeciesSummary& summary, double from, double to) {
  constexpr int kSmall = 8;
  const auto change = [&](double y) { return stirling(to + y) - stirling(from + y); };
  double product = 1, sum = 0, large = 0;
  int done = 0;
  for (const auto& [count, frequency] : summary.positive_counts) {
    for (; done < count && done < kSmall; ++done) product *= (to + done) / (from + done);
    sum += static_cast<double>(frequency) * (count < kSmall ? std::log(product) : change(count));
    if (count >= kSmall) large += static_cast<double>(frequency);
  }
  return large > 0 ? sum + large * (std::log(product) - change(kSmall)) : sum;
}

double precision_gain(double from, double to) {
  const auto term = [](double p) { return log_gamma(p) - p * std::log(p) + p; };
  return term(to) - term(from);
}

}  // namespace gannet::jsdm
