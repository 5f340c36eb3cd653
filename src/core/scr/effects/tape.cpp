#include "scr/effects/tape.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/special.hpp"

namespace gannet::scr::effects {
namespace {

void add_into(Matrix& sum, double scale, const Matrix& x) {
  for (Index i = 0; i < size_of(sum); ++i) sum.data()[i] += scale * x.data()[i];
}

// Clears the upper triangle, and scales the diagonal.
Matrix lower_part(Matrix x, double diagonal) {
  for (Index j = 0; j < x.columns(); ++j) {
    for (Index i = 0; i < j; ++i) x(i, j) = 0;
    x(j, j) *= diagonal;
  }
  return x;
}

}  // namespace

void add_product(const Kernels& kernels, const Matrix& a, const Matrix& b, Turn turn, Matrix& out) {
  const Strided<double> into{view_of(out), 0, 1, out.rows()};
  const Strided<const double> right = turn == Turn::kSecond
                                          ? Strided<const double>{view_of(b), 0, b.rows(), 1}
                                          : Strided<const double>{view_of(b), 0, 1, b.rows()};
  if (turn == Turn::kFirst && out.columns() < 4) {
    return kernels.add_transposed_product(
        {out.rows(), a.rows(), out.columns(), {view_of(a), 0, a.rows(), 1}, right, into});
  }
  const Matrix turned = turn == Turn::kFirst ? transpose(a) : Matrix();
  const Matrix& left = turn == Turn::kFirst ? turned : a;
  kernels.add_product(
      {out.rows(), left.columns(), out.columns(), {view_of(left), 0, 1, left.rows()}, right, into});
}

Matrix column_of(const Vector& values) {
  Matrix out(size_of(values), 1);
  std::copy(values.begin(), values.end(), out.data());
  return out;
}

Matrix filled(Index rows, double value) {
  Matrix out(rows, 1);
  std::fill_n(out.data(), rows, value);
  return out;
}

Matrix& Tape::Node::adjoint() {
  if (size_of(held) == 0) held = Matrix(value.rows(), value.columns());
  return held;
}

Tape::Value Tape::input(Matrix value, bool varies) {
  return &nodes_.emplace_back(Node{std::move(value), varies, {}});
}

// `step` takes the result's value and adjoint.
template <typename Step>
Tape::Value Tape::record(Matrix value, bool varies, const Step& step) {
  Node* out = input(std::move(value), varies);
  if (varies) steps_.emplace_back([out, step] { step(out->value, out->adjoint()); });
  return out;
}

void Tape::reverse() {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) (*step)();
}

Matrix Tape::times(const Matrix& a, const Matrix& b, Turn turn) const {
  Matrix out(turn == Turn::kFirst ? a.columns() : a.rows(),
             turn == Turn::kSecond ? b.rows() : b.columns());
  add_product(kernels_, a, b, turn, out);
  return out;
}

Tape::Value Tape::product(Value a, Value b, Turn turn) {
  const auto step = [this, a, b, turn](const Matrix& /*out*/, const Matrix& by) {
    if (a->varies && turn == Turn::kFirst) {
      add_product(kernels_, b->value, by, Turn::kSecond, a->adjoint());
    } else if (a->varies) {
      add_product(kernels_, by, b->value, turn == Turn::kSecond ? Turn::kNeither : Turn::kSecond,
                  a->adjoint());
    }
    if (b->varies && turn == Turn::kSecond) {
      add_product(kernels_, by, a->value, Turn::kFirst, b->adjoint());
    } else if (b->varies) {
      add_product(kernels_, a->value, by, turn == Turn::kFirst ? Turn::kNeither : Turn::kFirst,
                  b->adjoint());
    }
  };
  return record(times(a->value, b->value, turn), a->varies || b->varies, step);
}

Tape::Value Tape::add(Value a, double scale, Value b) {
  Matrix sum = a->value;
  add_into(sum, scale, b->value);
  return record(std::move(sum), a->varies || b->varies,
                [a, b, scale](const Matrix& /*out*/, const Matrix& by) {
                  if (a->varies) add_into(a->adjoint(), 1, by);
                  if (b->varies) add_into(b->adjoint(), scale, by);
                });
}

Tape::Value Tape::add_to_columns(Value a, Value amounts) {
  Matrix sum = a->value;
  add_product(kernels_, filled(sum.rows(), 1), amounts->value, Turn::kSecond, sum);
  return record(std::move(sum), a->varies || amounts->varies,
                [this, a, amounts](const Matrix& /*out*/, const Matrix& by) {
                  if (a->varies) add_into(a->adjoint(), 1, by);
                  add_product(kernels_, by, filled(by.rows(), 1), Turn::kFirst, amounts->adjoint());
                });
}

Tape::Value Tape::scale_rows(Value a, Value factors) {
  Matrix scaled = a->value;
  for (Index j = 0; j < scaled.columns(); ++j) {
    for (Index i = 0; i < scaled.rows(); ++i) scaled(i, j) *= factors->value(i, 0);
  }
  return record(std::move(scaled), a->varies || factors->varies,
                [a, factors](const Matrix& /*out*/, const Matrix& by) {
                  Matrix& by_a = a->adjoint();
                  Matrix& by_factors = factors->adjoint();
                  for (Index j = 0; j < by.columns(); ++j) {
                    for (Index i = 0; i < by.rows(); ++i) {
                      by_a(i, j) += by(i, j) * factors->value(i, 0);
                      by_factors(i, 0) += by(i, j) * a->value(i, j);
                    }
                  }
                });
}

Tape::Value Tape::map(Value a, Curve curve) {
  Matrix mapped = a->value;
  for (Index i = 0; i < size_of(mapped); ++i) mapped.data()[i] = curve(mapped.data()[i]).first;
  return record(std::move(mapped), a->varies, [a, curve](const Matrix& /*out*/, const Matrix& by) {
    double* by_a = a->adjoint().data();
    for (Index i = 0; i < size_of(by); ++i) {
      by_a[i] += by.data()[i] * curve(a->value.data()[i]).second;
    }
  });
}

Tape::Value Tape::exp(Value a) {
  Matrix powers = a->value;
  kernels_.exponentiate(view_of(powers));
  return record(std::move(powers), a->varies, [a](const Matrix& out, const Matrix& by) {
    double* by_a = a->adjoint().data();
    for (Index i = 0; i < size_of(by); ++i) by_a[i] += by.data()[i] * out.data()[i];
  });
}

Tape::Value Tape::exp_of_product(Value a, Value b, Value amounts) {
  Matrix powers(a->value.rows(), b->value.rows());
  for (Index j = 0; j < powers.columns(); ++j) {
    std::fill_n(&powers(0, j), powers.rows(), amounts->value(j, 0));
  }
  add_product(kernels_, a->value, b->value, Turn::kSecond, powers);
  kernels_.exponentiate(view_of(powers));
  return record(std::move(powers), a->varies || b->varies || amounts->varies,
                [this, a, b, amounts](const Matrix& out, Matrix& by) {
                  for (Index i = 0; i < size_of(by); ++i) by.data()[i] *= out.data()[i];
                  if (a->varies) add_product(kernels_, by, b->value, Turn::kNeither, a->adjoint());
                  add_product(kernels_, by, a->value, Turn::kFirst, b->adjoint());
                  add_product(kernels_, by, filled(by.rows(), 1), Turn::kFirst, amounts->adjoint());
                });
}

Tape::Value Tape::half_row_squares(Value a) {
  Matrix sums(a->value.rows(), 1);
  for (Index j = 0; j < a->value.columns(); ++j) {
    for (Index i = 0; i < sums.rows(); ++i) sums(i, 0) += a->value(i, j) * a->value(i, j) / 2;
  }
  return record(std::move(sums), a->varies, [a](const Matrix& /*out*/, const Matrix& by) {
    Matrix& by_a = a->adjoint();
    for (Index j = 0; j < by_a.columns(); ++j) {
      for (Index i = 0; i < by.rows(); ++i) by_a(i, j) += by(i, 0) * a->value(i, j);
    }
  });
}

Tape::Value Tape::softmax(Value a, double power) {
  Matrix shares = a->value;
  double* const first = shares.data();
  double* const last = first + size_of(shares);
  const double top = *std::max_element(first, last);
  std::for_each(first, last, [top, power](double& x) { x = (x - top) * power; });
  kernels_.exponentiate(view_of(shares));
  const double scale = 1 / std::accumulate(first, last, 0.0);
  std::for_each(first, last, [scale](double& x) { x *= scale; });
  return record(std::move(shares), a->varies, [a, power](const Matrix& out, const Matrix& by) {
    const double mean = std::inner_product(by.data(), by.data() + size_of(by), out.data(), 0.0);
    double* by_a = a->adjoint().data();
    for (Index i = 0; i < size_of(by); ++i)
      by_a[i] += power * (by.data()[i] - mean) * out.data()[i];
  });
}

Tape::Value Tape::block(Value a, Range rows, Range columns) {
  Matrix part(rows.size(), columns.size());
  for (Index j = 0; j < part.columns(); ++j) {
    std::copy_n(&a->value(rows.begin, columns.begin + j), part.rows(), &part(0, j));
  }
  return record(std::move(part), a->varies,
                [a, rows, columns](const Matrix& /*out*/, const Matrix& by) {
                  Matrix& by_a = a->adjoint();
                  for (Index j = 0; j < by.columns(); ++j) {
                    for (Index i = 0; i < by.rows(); ++i) {
                      by_a(rows.begin + i, columns.begin + j) += by(i, j);
                    }
                  }
                });
}

Tape::Value Tape::join_columns(Value a, Value b) {
  Matrix both(a->value.rows(), a->value.columns() + b->value.columns());
  const Index split = size_of(a->value);
  std::copy_n(a->value.data(), split, both.data());
  std::copy_n(b->value.data(), size_of(b->value), both.data() + split);
  return record(std::move(both), a->varies || b->varies,
                [a, b, split](const Matrix& /*out*/, const Matrix& by) {
                  for (const auto& [part, first] : {std::pair{a, Index{0}}, std::pair{b, split}}) {
                    if (!part->varies) continue;
                    double* sum = part->adjoint().data();
                    for (Index i = 0; i < size_of(part->value); ++i) sum[i] += by.data()[first + i];
                  }
                });
}

Tape::Value Tape::with_first_columns(Matrix constant, Value first) {
  std::copy_n(first->value.data(), size_of(first->value), constant.data());
  return record(
      std::move(constant), first->varies,
      [first](const Matrix& /*out*/, const Matrix& by) { add_into(first->adjoint(), 1, by); });
}

Tape::Value Tape::pick(Value a, const std::vector<Index>& places) {
  Matrix picked(size_of(places), 1);
  for (Index i = 0; i < picked.rows(); ++i) picked(i, 0) = a->value.data()[places[i]];
  return record(std::move(picked), a->varies,
                [a, &places](const Matrix& /*out*/, const Matrix& by) {
                  double* by_a = a->adjoint().data();
                  for (Index i = 0; i < by.rows(); ++i) by_a[places[i]] += by(i, 0);
                });
}

Tape::Value Tape::pool(Value a, const std::vector<Index>& places, Index size) {
  Matrix sums(size, 1);
  for (Index i = 0; i < size_of(places); ++i) sums(places[i], 0) += a->value(i, 0);
  return record(std::move(sums), a->varies, [a, &places](const Matrix& /*out*/, const Matrix& by) {
    Matrix& by_a = a->adjoint();
    for (Index i = 0; i < by_a.rows(); ++i) by_a(i, 0) += by(places[i], 0);
  });
}

// The adjoint is Murray's (2016), made symmetric.
Tape::Value Tape::cholesky(Value a) {
  std::optional<Matrix> root = gannet::cholesky(a->value);
  if (!root) {
    root = a->value;
    std::fill_n(root->data(), size_of(*root), kNaN);
  }
  return record(std::move(*root), a->varies, [this, a](const Matrix& out, const Matrix& by) {
    const Matrix inverse = invert_lower_triangular(out);
    const Matrix middle = lower_part(times(out, lower_part(by, 1), Turn::kFirst), 0.5);
    const Matrix sum = times(times(inverse, middle, Turn::kFirst), inverse, Turn::kNeither);
    add_into(a->adjoint(), 0.5, sum);
    add_into(a->adjoint(), 0.5, transpose(sum));
  });
}

Tape::Value Tape::invert_lower(Value a) {
  return record(invert_lower_triangular(a->value), a->varies,
                [this, a](const Matrix& out, const Matrix& by) {
                  const Matrix sum = times(times(out, by, Turn::kFirst), out, Turn::kSecond);
                  add_into(a->adjoint(), -1, lower_part(sum, 1));
                });
}

}  // namespace gannet::scr::effects
