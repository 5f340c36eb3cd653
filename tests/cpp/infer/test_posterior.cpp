#include "infer/posterior.hpp"

#include <stdexcept>

#include "infer/targets.hpp"
#include "support/differences.hpp"

namespace gannet::test {
namespace {

using infer::Link;
using infer::Posterior;
using infer::Prior;

const Prior kFlat{{"flat", 0, 0}};

// The mean of the coefficient's inverse link, by quadrature over the sampler's coordinate.
double natural_mean(const Prior& prior, Target likelihood = flat_target(1)) {
  Posterior posterior(likelihood, {prior});
  double mass = 0;
  double sum = 0;
  for (int i = -4000; i <= 4000; ++i) {
    const infer::Evaluation result = posterior.evaluate({{i * 0.01}}, infer::Need::kValue)[0];
    if (!result.possible()) continue;
    double natural = result.derived[0];
    if (prior.link == Link::kLog) natural = std::exp(natural);
    if (prior.link == Link::kLogit) natural = logistic(natural);
    mass += std::exp(result.value);
    sum += std::exp(result.value) * natural;
  }
  return sum / mass;
}

}  // namespace

TEST_CASE("posterior: a prior keeps its mean through each link and each bound") {
  CHECK(natural_mean({{"dnorm", 1.5, 2}}) == about(1.5, 1e-9));
  CHECK(natural_mean({{"dgamma", 3, 2}}) == about(1.5, 1e-9));
  CHECK(natural_mean({{"dexp", 2, 0, 1, -1}}) == about(0.5, 1e-9));
  CHECK(natural_mean({{"dunif", -1, 4}}) == about(1.5, 1e-9));
  CHECK(natural_mean({{"dgamma", 3, 2}, Link::kLog}) == about(1.5, 1e-9));
  CHECK(natural_mean({{"dunif", 100, 900}, Link::kLog}) == about(500, 1e-9));
  CHECK(natural_mean({{"dbeta", 2, 6}, Link::kLogit}) == about(0.25, 1e-9));
  CHECK(natural_mean({{"dbeta", 2, 6, 0.8, 0.16}, Link::kLogit}) == about(0.84, 1e-9));
}

TEST_CASE("posterior: a prior is truncated to the range of its link") {
  CHECK(natural_mean({{"dnorm", 0, 2}, Link::kLog}) == about(2 * std::sqrt(2 / kPi), 1e-9));
  CHECK(natural_mean({{"dunif", 0.5, 7}, Link::kLogit}) == about(0.75, 1e-9));
}

TEST_CASE("posterior: a gamma prior and a Poisson count give the conjugate mean") {
  // The likelihood is that of a count of 4 with an exposure of 4.
  CHECK(natural_mean({{"dgamma", 3, 2}, Link::kLog}, log_gamma_target(4)) == about(7.0 / 6, 1e-9));
}

TEST_CASE("posterior: flat priors leave the likelihood as it is") {
  Target likelihood = banana_target(0.5, 1);
  Posterior posterior(likelihood, {kFlat, kFlat});
  const infer::Evaluation result = gradient_at(posterior, {0.3, -2});
  CHECK(result.value == value_at(likelihood, {0.3, -2}));
  CHECK(result.gradient == gradient_at(likelihood, {0.3, -2}).gradient);
  CHECK(result.derived == Vector{0.3, -2, 0.3, -2});
}

TEST_CASE("posterior: random effects are normal, with the SD of their spread") {
  Target likelihood = flat_target(2);
  const Prior effect{{"flat", 0, 0}, Link::kIdentity, 2};
  Posterior posterior(likelihood, {effect, effect, kFlat});
  // Two normal densities at 3 and -4 with an SD of 2, over those at 0 with an SD of 1.
  CHECK(value_at(posterior, {3, -4, std::log(2.0)}) - value_at(posterior, {0, 0, 0}) ==
        about(std::log(std::exp(-25.0 / 8) / 4), 1e-14));
}

TEST_CASE("posterior: gradients match differences") {
  Target likelihood = normal_target({1, 0, -1, 2, 0}, Matrix::identity(5));
  Posterior posterior(likelihood, {{{"dunif", 0.5, 3}, Link::kLog},
                                   {{"dbeta", 1.6, 1.2, 0.8, 0.17}, Link::kLogit},
                                   {{"dgamma", 2, 1}},
                                   {{"flat", 0, 0}, Link::kIdentity, 5},
                                   {{"flat", 0, 0}, Link::kIdentity, 5},
                                   {{"dunif", 0, 2}, Link::kLog}});
  check_gradient(posterior, {0.2, 2, 0.7, 1, -0.4, -0.3}, 1e-8);
  check_gradient(posterior, {5, -3, -4, -1, 0.1, 2}, 1e-8);
}

TEST_CASE("posterior: an impossible likelihood stays impossible") {
  Target likelihood = walled_target(0);
  Posterior posterior(likelihood, {{{"dnorm", 0, 1}}});
  CHECK(gradient_at(posterior, {-1}).value == -kInfinity);
}

TEST_CASE("posterior: priors that do not fit are refused") {
  Target likelihood = flat_target(1);
  CHECK_THROWS_AS(Posterior(likelihood, {}), std::invalid_argument);
  CHECK_THROWS_AS(Posterior(likelihood, {{{"dunif", -2, -1}, Link::kLog}}), std::invalid_argument);
  CHECK_THROWS_AS(Posterior(likelihood, {{{"flat", 0, 0}, Link::kIdentity, 1}}),
                  std::invalid_argument);
}

}  // namespace gannet::test
