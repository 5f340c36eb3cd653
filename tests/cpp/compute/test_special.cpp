#include "compute/special.hpp"

#include "compute/log_gamma.hpp"
#include "support/differences.hpp"

namespace gannet::test {

TEST_CASE("special: sums of exponentials neither overflow nor vanish") {
  CHECK(softplus(0.3) == about(std::log(1 + std::exp(0.3)), 1e-15));
  CHECK(softplus(1000) == 1000);
  CHECK(softplus(-100) / std::exp(-100) == about(1, 1e-15));
  CHECK(softplus(-kInfinity) == 0);
  CHECK(log_add(-2000, -2000 + std::log(3.0)) == about(-2000 + std::log(4.0), 1e-15));
  CHECK(log_add(-kInfinity, -kInfinity) == -kInfinity);
  CHECK(log_add(5, -kInfinity) == 5);
}

TEST_CASE("special: the logistic and normal distribution functions") {
  CHECK(logistic(std::log(3.0)) == about(0.75, 1e-15));
  CHECK(logistic(-1000) == 0);
  CHECK(logistic(1000) == 1);
  CHECK(normal_cdf(1.959963984540054) == about(0.975, 1e-15));
  CHECK(normal_cdf(-10) / 7.619853024160527e-24 == about(1, 1e-13));
}

TEST_CASE("special: log_gamma is the standard library's, on both sides of its change of method") {
  for (const double x :
       {1e-16, 0.01, 0.5, 1.0, 2.0, 3.7, 30.0, 149.9, 150.0, 172.0, 8000.0, 1e15}) {
    CHECK(log_gamma(x) == about(std::lgamma(x), 2e-15));
  }
}

TEST_CASE("special: digamma is the slope of lgamma") {
  CHECK(digamma(1) == about(-0.5772156649015329, 1e-14));
  for (const double x : {0.01, 0.5, 3.7, 11.9, 12.1, 8000.0}) {
    const double slope = numerical_slope([](double y) { return std::lgamma(y); }, x, x * 1e-3);
    CHECK(digamma(x) == about(slope, 1e-11));
  }
}

}  // namespace gannet::test
