#include <cmath>

#include "ssm/models.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"

namespace gannet::test {
namespace {

using ssm::Op;
using ssm::Value;

constexpr Index kPicks = 1000;

// On uniform draws, so that the lanes of one vector take different branches.
template <typename Exact>
void check_function(Op op, double low, double high, const Exact& exact, const Backend& backend) {
  ModelWriter w;
  const Value x = w.draw("uniform", {w.parameter(0), w.parameter(1)});
  const Vector found = particle_values(w, {x, apply(op, x)}, {low, high}, kPicks, backend);
  for (Index i = 0; i < kPicks; ++i) {
    CAPTURE(found[i]);
    const double expected = exact(found[i]);
    if (std::isnan(expected)) {
      CHECK(std::isnan(found[kPicks + i]));
    } else {
      CHECK(found[kPicks + i] == about(expected, 2e-14));  // log gamma cancels terms of about 20
    }
  }
}

TEST_CASE_TEMPLATE("ssm: log gamma is the library's, but NaN for any negative number", Where, Cpu,
                   Device) {
  const auto exact = [](double x) { return x < 0 ? std::nan("") : std::lgamma(x); };
  Where::run([&](const Backend& backend) {
    check_function(Op::kLogGamma, -25, 25, exact, backend);
    check_function(Op::kLogGamma, -1e-6, 1e-6, exact, backend);
    check_function(Op::kLogGamma, 10, 1e9, exact, backend);
  });
}

TEST_CASE_TEMPLATE("ssm: functions are the library's", Where, Cpu, Device) {
  Where::run([](const Backend& backend) {
    check_function(
        Op::kSin, -20, 20, [](double x) { return std::sin(x); }, backend);
    check_function(
        Op::kLog1p, -2, 5, [](double x) { return std::log1p(x); }, backend);
    check_function(
        Op::kExpm1, -5, 5, [](double x) { return std::expm1(x); }, backend);
    check_function(
        Op::kSqrt, -1, 5, [](double x) { return std::sqrt(x); }, backend);
    check_function(
        Op::kFloor, -9, 9, [](double x) { return std::floor(x); }, backend);
  });
}

TEST_CASE_TEMPLATE("ssm: a power that is a whole number is exact", Where, Cpu, Device) {
  Where::run([](const Backend& backend) {
    ModelWriter w;
    const Value base = floor_of(w.draw("uniform", {w.number(-900), w.number(900)}));
    const Value exponent = floor_of(w.draw("uniform", {w.number(0), w.parameter(0)}));
    const Vector found = particle_values(
        w, {base, exponent, w.power(base, exponent), w.power(abs_of(base), exponent + 0.3)}, {5},
        kPicks, backend);
    for (Index i = 0; i < kPicks; ++i) {
      const double x = found[i], y = found[kPicks + i];
      CHECK(found[2 * kPicks + i] == std::round(std::pow(x, y)));
      CHECK(found[3 * kPicks + i] == about(std::pow(std::abs(x), y + 0.3), 1e-13));
    }
  });
}

}  // namespace
}  // namespace gannet::test
