#include "infer/affine.hpp"

#include "infer/targets.hpp"
#include "support/differences.hpp"

namespace gannet::test {

TEST_CASE("affine: it evaluates at the mapped point, also in a subspace") {
  Target inner = normal_target({1, 2, 3}, matrix_of({{2, 1, 0}, {1, 3, 0}, {0, 0, 1}}));
  infer::Affine affine(inner, {1, 0, -1}, matrix_of({{2, 0}, {1, -1}, {0, 3}}));
  CHECK(affine.dimension() == 2);
  CHECK(value_at(affine, {1, 2}) == value_at(inner, {3, -1, 5}));
  check_gradient(affine, {1, 2}, 1e-9);
}

TEST_CASE("affine: an impossible point has no gradient") {
  Target inner = walled_target(0);
  infer::Affine affine(inner, {-5}, Matrix::identity(1));
  CHECK(gradient_at(affine, {1}).gradient.empty());
}

}  // namespace gannet::test
