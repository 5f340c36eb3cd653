#include "infer/distribution.hpp"

#include <stdexcept>

#include "support/differences.hpp"

namespace gannet::test {
namespace {

using infer::Distribution;

struct Case {
  std::string name;
  double first, second, x, y;
  double log_ratio;  // of the densities at x and y, from R's function of that name
};

const std::vector<Case> kCases{{"dnorm", 1, 2, -0.5, 4, 0.84375},
                               {"dlnorm", 1, 0.5, 0.8, 4, -1.08427571494292},
                               {"dgamma", 2.5, 3, 0.4, 2, 2.38584313134885},
                               {"dexp", 3, 0, 0.4, 2, 4.8},
                               {"dbeta", 1.6, 0.7, 0.2, 0.9, -1.52627890056972},
                               {"dunif", -1, 3, 0, 2, 0},
                               {"dt", 4, 0, -0.5, 3, 2.79507593631303},
                               {"dcauchy", 1, 2.5, -0.5, 6, 1.30195321268614},
                               {"dlogis", 1, 2, -0.5, 6, 1.1340374563553},
                               {"dweibull", 1.7, 2, 0.5, 3, 0.643337946048463},
                               {"flat", 0, 0, -7, 2, 0}};

void check_case(const Case& c, double shift, double scale) {
  CAPTURE(c.name);
  const Distribution distribution(c.name, c.first, c.second, shift, scale);
  const auto value = [&](double x) { return distribution.log_density(x).value; };
  const double x = shift + scale * c.x;
  const double y = shift + scale * c.y;
  CHECK(value(x) - value(y) == about(c.log_ratio, 1e-13));
  CHECK(distribution.log_density(x).derivative == about(numerical_slope(value, x, 1e-5), 1e-8));
  CHECK(distribution.log_density(y).derivative == about(numerical_slope(value, y, 1e-5), 1e-8));
}

Vector support_of(const Distribution& distribution) {
  return {distribution.support().low, distribution.support().high};
}

}  // namespace

TEST_CASE("distribution: densities are R's, and derivatives match differences") {
  for (const Case& c : kCases) check_case(c, 0, 1);
}

TEST_CASE("distribution: a shift and a scale of either sign move the density") {
  for (const Case& c : kCases) {
    check_case(c, 0.8, 0.17);
    check_case(c, 2, -3);
  }
}

TEST_CASE("distribution: coordinates go there and back, with the Jacobian of differences") {
  for (const Case& c : kCases) {
    CAPTURE(c.name);
    const Distribution distribution(c.name, c.first, c.second, 2, -3);
    const auto value = [&](double u) { return distribution.from_coordinate(u).value; };
    const auto constant = [&](double u) {
      return distribution.from_coordinate(u).log_density -
             distribution.log_density(value(u)).value - std::log(-numerical_slope(value, u, 1e-4));
    };
    for (const double u : {-3.0, -0.1, 0.4, 2.5}) {
      CHECK(distribution.to_coordinate(value(u)) == about(u, 1e-10));
      CHECK(constant(u) == about(constant(0), 1e-7));
    }
  }
}

TEST_CASE("distribution: supports") {
  CHECK(support_of({"dt", 3, 0}) == Vector{-kInfinity, kInfinity});
  for (const char* name : {"dlnorm", "dgamma", "dexp", "dweibull"}) {
    CHECK(support_of({name, 1, 1}) == Vector{0, kInfinity});
  }
  CHECK(support_of({"dunif", -1, 3}) == Vector{-1, 3});
  CHECK(support_of({"dbeta", 2, 2, 0.5, 0.25}) == Vector{0.5, 0.75});
  CHECK(support_of({"dexp", 1, 0, 2, -1}) == Vector{-kInfinity, 2});
}

TEST_CASE("distribution: a uniform beta is finite at its very ends") {
  const Distribution uniform("dbeta", 1, 1);
  CHECK(uniform.log_density(0).value == 0);
  CHECK(uniform.log_density(1).derivative == 0);
}

TEST_CASE("distribution: unknown names and unusable numbers are refused") {
  CHECK_THROWS_AS(Distribution("dpois", 1, 0), std::invalid_argument);
  CHECK_THROWS_AS(Distribution("dnorm", kInfinity, 1), std::invalid_argument);
  CHECK_THROWS_AS(Distribution("dnorm", 0, 1, 0, 0), std::invalid_argument);
}

}  // namespace gannet::test
