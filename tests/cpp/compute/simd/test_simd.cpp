#include <limits>

#include "compute/random.hpp"
#include "compute/simd/probe.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"

namespace gannet::test {
namespace {

using Limits = std::numeric_limits<double>;
using Exact = long double (*)(long double);

constexpr Index kMostLanes = 32;

Index probe_with([[maybe_unused]] const Backend& backend, Probe function, HostView<double> values) {
#if GANNET_WIDE_VECTORS
  if (backend.instruction_set == InstructionSet::kAvx512) return avx512::probe(function, values);
  if (backend.instruction_set == InstructionSet::kAvx2) return avx2::probe(function, values);
#endif
  return baseline::probe(function, values);
}

Vector results_of(const Backend& backend, Probe function, Vector values) {
  const Index size = size_of(values);
  values.resize(divide_up(size, kMostLanes) * kMostLanes);
  probe_with(backend, function, view_of(values));
  values.resize(size);
  return values;
}

Vector evenly(double low, double high) {
  RandomStream random(1, Purpose::kStart, 0, 0);
  Vector values(100'000);
  for (double& value : values) value = low + (high - low) * random.uniform();
  return values;
}

Vector geometrically(double from, double to) {
  Vector values = evenly(std::log(std::abs(from)), std::log(std::abs(to)));
  for (double& value : values) value = std::copysign(std::exp(value), from);
  return values;
}

// Compares with libm's extended precision, in units in the last place.
void check_accuracy(Probe function, Exact exact, const std::vector<Vector>& ranges, double limit) {
  Cpu::run([&](const Backend& backend) {
    for (const Vector& arguments : ranges) {
      const Vector results = results_of(backend, function, arguments);
      double worst = 0;
      for (Index i = 0; i < size_of(results); ++i) {
        const long double truth = exact(arguments[i]);
        const double size = std::abs(static_cast<double>(truth));
        const auto error = static_cast<double>(std::abs(results[i] - truth) /
                                               (std::nextafter(size, kInfinity) - size));
        worst = std::isnan(error) ? kInfinity : std::max(worst, error);
      }
      CAPTURE(arguments[0]);
      CHECK(worst <= limit);
    }
  });
}

}  // namespace

TEST_CASE("simd: exp is good to 3 units in the last place") {
  check_accuracy(Probe::kExp, expl, {evenly(-708, 709), evenly(-1, 1), geometrically(1e-320, 1)},
                 3);
}

TEST_CASE("simd: expm1 is good to 3 units in the last place") {
  check_accuracy(
      Probe::kExpm1, expm1l,
      {evenly(-800, 709), evenly(-2, 2), geometrically(1e-320, 1), geometrically(-1e-320, -1)}, 3);
}

TEST_CASE("simd: log is good to 3 units in the last place, subnormals included") {
  check_accuracy(Probe::kLog, logl,
                 {geometrically(1e-323, 1e308),
                  evenly(0.5, 2),
                  evenly(1 - 1e-9, 1 + 1e-9),
                  {Limits::denorm_min(), Limits::min(), Limits::max()}},
                 3);
}

TEST_CASE("simd: log1p is good to 3 units in the last place") {
  check_accuracy(Probe::kLog1p, log1pl,
                 {evenly(-1, 2), geometrically(1e-320, 1e300), geometrically(-1e-320, -0.999)}, 3);
}

TEST_CASE("simd: sqrt is correctly rounded") {
  check_accuracy(Probe::kSqrt, sqrtl, {geometrically(1e-320, 1e300)}, 0.5);
}

TEST_CASE("simd: zeros, infinities and the ends of the range") {
  Cpu::run([](const Backend& backend) {
    CHECK(results_of(backend, Probe::kExp, {0, -0.0, -709, -1e300, -kInfinity, 710, kInfinity}) ==
          Vector{1, 1, 0, 0, 0, kInfinity, kInfinity});
    CHECK(results_of(backend, Probe::kExpm1, {0, -800, -kInfinity, 710, kInfinity}) ==
          Vector{0, -1, -1, kInfinity, kInfinity});
    CHECK(results_of(backend, Probe::kLog, {1, 0, -0.0, kInfinity}) ==
          Vector{0, -kInfinity, -kInfinity, kInfinity});
    CHECK(results_of(backend, Probe::kLog1p, {0}) == Vector{0});
    CHECK(results_of(backend, Probe::kClampedMagnitude, {0, -1.5, 1.25, -kInfinity}) ==
          Vector{1, 1.5, 1.25, 2});
  });
}

TEST_CASE("simd: NaN is passed on, and stays in its lane") {
  Cpu::run([](const Backend& backend) {
    for (const Probe function : {Probe::kExp, Probe::kExpm1, Probe::kLog, Probe::kLog1p,
                                 Probe::kSqrt, Probe::kClampedMagnitude}) {
      CAPTURE(function);
      const Vector results = results_of(backend, function, {Limits::quiet_NaN(), 1.5});
      CHECK(std::isnan(results[0]));
      CHECK(results[1] == results_of(backend, function, {1.5})[0]);
    }
    for (const double x : results_of(backend, Probe::kLog, {-1e-320, -1, -kInfinity})) {
      CHECK(std::isnan(x));
    }
  });
}

TEST_CASE("simd: reductions see every lane") {
  Cpu::run([](const Backend& backend) {
    const Index lanes = probe_with(backend, Probe::kSumLanes, {});
    CHECK(results_of(backend, Probe::kAllNegative, Vector(lanes, -1))[0] == 1);
    for (Index lane = 0; lane < lanes; ++lane) {
      Vector values(lanes, -1);
      values[lane] = 100;
      CHECK(results_of(backend, Probe::kSumLanes, values)[0] == 101 - lanes);
      CHECK(results_of(backend, Probe::kLargestLane, values)[0] == 100);
      CHECK(results_of(backend, Probe::kAllNegative, values)[0] == 0);
    }
  });
}

}  // namespace gannet::test
