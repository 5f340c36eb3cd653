#include <utility>

#include "spatial/process.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"

namespace gannet::test {
namespace {

// With K_nu(t) as the integral of exp(-t cosh u) cosh(nu u) over positive u.
double matern(double nu, double t) {
  constexpr double kStep = 0.01;
  double bessel = -std::exp(-t) * kStep / 2;
  for (int i = 0; i < 2000; ++i)
    bessel += std::exp(-t * std::cosh(i * kStep)) * std::cosh(nu * i * kStep) * kStep;
  return std::pow(t, nu) * bessel / (std::pow(2, nu - 1) * std::tgamma(nu));
}

TEST_CASE("each covariance is the Matern of its smoothness, for numbers and for packs") {
  Vector distances(spatial::kLanes), packed(spatial::kLanes);
  for (Index i = 0; i < spatial::kLanes; ++i) distances[i] = 0.002 * std::pow(2, i);
  for (const auto& [name, nu] :
       {std::pair{"exponential", 0.5}, std::pair{"matern32", 1.5}, std::pair{"matern52", 2.5}}) {
    const Index chosen = spatial::covariance_named(name);
    const double smoothness = nu;
    CHECK(spatial::correlation(chosen, 0, 3) == 1);
    CHECK(spatial::correlation(chosen, 1e200, 1e-200) == 0);
    Cpu::run([&](const Backend& backend) {
      const spatial::Kernels kernels = spatial::kernels_for(backend.instruction_set);
      kernels.correlate(kernels.covariances[chosen], view_of(std::as_const(distances)), 3,
                        view_of(packed));
      for (Index i = 0; i < spatial::kLanes; ++i) {
        const double expected = matern(smoothness, distances[i] / 3);
        CHECK(packed[i] / expected == Near{1, 1e-12});
        CHECK(spatial::correlation(chosen, distances[i], 3) / expected == Near{1, 1e-12});
      }
    });
  }
  CHECK_THROWS_AS(spatial::covariance_named("spherical"), std::invalid_argument);
}

}  // namespace
}  // namespace gannet::test
