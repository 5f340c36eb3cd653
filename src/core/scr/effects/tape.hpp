#pragma once
// Reverse-mode differentiation of small dense algebra. An operation is done at once, and is also
// recorded if it reads a variable. A vector is a matrix of one column.

#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "compute/matrix.hpp"
#include "scr/effects/kernels.hpp"

namespace gannet::scr::effects {

enum class Turn { kNeither, kFirst, kSecond };  // which factor of a product is transposed

void add_product(const Kernels& kernels, const Matrix& a, const Matrix& b, Turn turn, Matrix& out);

inline Index size_of(const Matrix& x) { return x.rows() * x.columns(); }
inline HostView<double> view_of(Matrix& x) { return {x.data(), size_of(x)}; }
inline HostView<const double> view_of(const Matrix& x) { return {x.data(), size_of(x)}; }
using gannet::size_of;
using gannet::view_of;

Matrix column_of(const Vector& values);
Matrix filled(Index rows, double value);

class Tape {
 public:
  struct Node {
    Matrix value;
    bool varies = false;
    Matrix held;  // the adjoint, once anything is added to it

    Matrix& adjoint();
  };
  using Value = Node*;

  // A function of one number, with its derivative.
  using Curve = std::pair<double, double> (*)(double);

  explicit Tape(const Kernels& kernels) : kernels_(kernels) {}

  Value input(Matrix value, bool varies = false);

  Value product(Value a, Value b, Turn turn = Turn::kNeither);
  Value add(Value a, double scale, Value b);  // a + scale b
  Value add_to_columns(Value a, Value amounts);
  Value scale_rows(Value a, Value factors);
  Value map(Value a, Curve curve);
  Value exp(Value a);
  Value exp_of_product(Value a, Value b, Value amounts);  // of a b', plus amounts by column
  Value half_row_squares(Value a);
  Value softmax(Value a, double power);
  Value block(Value a, Range rows, Range columns);
  Value join_columns(Value a, Value b);
  Value with_first_columns(Matrix constant, Value first);

  // A vector of the elements at `places`, and the transpose of that. `places` must outlive the
  // tape.
  Value pick(Value a, const std::vector<Index>& places);
  Value pool(Value a, const std::vector<Index>& places, Index size);

  Value cholesky(Value a);  // NaN if `a` is not positive definite
  Value invert_lower(Value a);

  // Carries the adjoints that were set back to the inputs.
  void reverse();

 private:
  template <typename Step>
  Value record(Matrix value, bool varies, const Step& step);
  Matrix times(const Matrix& a, const Matrix& b, Turn turn) const;

  const Kernels& kernels_;
  std::deque<Node> nodes_;
  std::vector<std::function<void()>> steps_;
};

}  // namespace gannet::scr::effects
