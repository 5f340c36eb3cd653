#include "infer/sampling.hpp"

#include "support/compare.hpp"

namespace gannet::test {

TEST_CASE("sampling: moments move from the guess to the sample as its worth grows") {
  const std::vector<Vector> points{{0, 0}, {4, 0}, {4, 8}};
  const Vector weights{0.5, 0.25, 0.25};
  const infer::Moments guess = infer::Moments::standard(2);

  const infer::Moments sample = infer::update_moments(guess, points, weights, 1e15);
  check_about(sample.mean, {2, 2}, 1e-12);
  check_about(multiply(sample.root, transpose(sample.root)), matrix_of({{4, 4}, {4, 12}}), 1e-12);

  const infer::Moments unmoved = infer::update_moments(guess, points, weights, 0);
  check_about(unmoved.mean, guess.mean, 1e-15);
  check_about(unmoved.root, guess.root, 1e-15);
}

TEST_CASE("sampling: one point leaves a usable covariance") {
  const infer::Moments moments =
      infer::update_moments(infer::Moments::standard(2), {{3, 3}}, {1}, 1);
  CHECK(moments.root(1, 1) > 0.9);
}

}  // namespace gannet::test
