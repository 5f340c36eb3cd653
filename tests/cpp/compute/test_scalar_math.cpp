// The scalar functions that a build for Windows takes from another library (windows_math.cpp).
#include <algorithm>
#include <cmath>
#include <limits>

#include "support/compare.hpp"

namespace gannet::test {
namespace {

using Limits = std::numeric_limits<double>;

// Keeps the compiler from working out the result for itself.
double hidden(double x) {
  const volatile double copy = x;
  return copy;
}

// The largest error over [low, high] in units in the last place, or NaN if any result is NaN.
template <typename Function>
double worst_error(double low, double high, const Function& function) {
  constexpr int kSteps = 20011;
  double worst = 0;
  for (int i = 0; i <= kSteps; ++i) {
    const double x = low + (high - low) * i / kSteps;
    const long double exact = function(static_cast<long double>(x));
    const double size = std::abs(static_cast<double>(exact));
    const double unit = std::nextafter(size, Limits::infinity()) - size;
    const auto error = static_cast<double>(std::abs(function(x) - exact) / unit);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

}  // namespace

TEST_CASE("scalar math: results are within 2 units in the last place of long double's") {
  for (const double end : {1e-9, 1.0, 709.0}) {
    CHECK(worst_error(-end, end, [](auto x) { return std::exp(x); }) <= 2);
  }
  // Further out, the x87's pi is too short for MinGW's long double to be a reference.
  CHECK(worst_error(-7, 7, [](auto x) { return std::sin(x); }) <= 2);
  CHECK(worst_error(-7, 7, [](auto x) { return std::cos(x); }) <= 2);
  CHECK(worst_error(-746, -700, [](auto x) { return std::exp(x); }) <= 2);
  for (const double end : {1e-310, 1e-9, 2.0, 1e300}) {
    CHECK(worst_error(end / 1000, end, [](auto x) { return std::log(x); }) <= 2);
    CHECK(worst_error(0, end, [](auto x) { return std::log1p(x); }) <= 2);
  }
  CHECK(worst_error(1 - 1e-9, 1 + 1e-9, [](auto x) { return std::log(x); }) <= 2);
  CHECK(worst_error(-1 + 1e-15, 0, [](auto x) { return std::log1p(x); }) <= 2);
  for (const double y : {-7.3, -1.0, 0.5, 1.7, 30.0}) {
    CHECK(worst_error(1e-3, 50, [y](auto x) { return std::pow(x, hidden(y)); }) <= 2);
  }
  // These call exp(), and add errors of their own.
  CHECK(worst_error(-40, 40, [](auto x) { return std::expm1(x); }) <= 2);
  CHECK(worst_error(-6, 26, [](auto x) { return std::erfc(x); }) <= 4);
}

TEST_CASE("scalar math: zeros, infinities and NaN give what C says") {
  const double infinity = hidden(Limits::infinity()), nan = hidden(Limits::quiet_NaN());
  const double zero = hidden(0), one = hidden(1);
  CHECK(std::exp(zero) == 1);
  CHECK(std::exp(-infinity) == 0);
  CHECK(std::exp(hidden(-800)) == 0);
  CHECK(std::exp(hidden(710)) == infinity);
  CHECK(std::exp(infinity) == infinity);
  CHECK(std::log(one) == 0);
  CHECK(std::log(zero) == -infinity);
  CHECK(std::log(-zero) == -infinity);
  CHECK(std::log(infinity) == infinity);
  CHECK(std::log1p(-one) == -infinity);
  CHECK(std::log1p(infinity) == infinity);
  CHECK(std::signbit(std::log1p(-zero)));
  CHECK(std::pow(zero, zero) == 1);
  CHECK(std::pow(nan, zero) == 1);
  CHECK(std::pow(one, nan) == 1);
  CHECK(std::pow(zero, -one) == infinity);
  CHECK(std::pow(hidden(0.5), infinity) == 0);
  CHECK(std::pow(hidden(-2), hidden(3)) == -8);
  for (const double result :
       {std::exp(nan), std::log(nan), std::log(-one), std::log1p(nan), std::log1p(hidden(-2)),
        std::pow(-one, hidden(0.5)), std::pow(nan, one), std::sin(infinity), std::cos(infinity)}) {
    CHECK(std::isnan(result));
  }
}

}  // namespace gannet::test
