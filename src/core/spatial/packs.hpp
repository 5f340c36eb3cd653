#pragma once
// Arrays of packs, and small dense algebra with a different matrix in each lane.

namespace gannet::spatial::GANNET_TARGET {

using namespace gannet::GANNET_TARGET;  // NOLINT(google-build-using-namespace)
using V = SixteenLanes;
static_assert(V::kLanes == kLanes);

template <typename T>
GANNET_FORMULA V pack_at(const HostView<T>& packs, Index i) {
  return load<V>(packs, i * kLanes);
}

GANNET_FORMULA void set_pack(const Buffer& packs, Index i, const V& value) {
  store(packs, i * kLanes, value);
}

template <typename T>
GANNET_FORMULA V squared_length(const HostView<T>& packs, Index size) {
  V sum = splat<V>(0);
  for (Index i = 0; i < size; ++i) sum = sum + pack_at(packs, i) * pack_at(packs, i);
  return sum;
}

// Replaces a lower triangle, stored by rows, by its Cholesky factor L. No squared pivot is let fall
// under `least`.
GANNET_OUTLINED inline void factorise(const Buffer& a, Index size, double least) {
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) {
      V sum = pack_at(a, i * size + j);
      for (Index l = 0; l < j; ++l) sum = sum - pack_at(a, i * size + l) * pack_at(a, j * size + l);
      set_pack(a, i * size + j,
               j == i ? sqrt(at_least(sum, least)) : sum / pack_at(a, j * size + j));
    }
  }
}

// x = L^-1 x.
GANNET_OUTLINED inline void solve_lower(const Buffer& root, Index size, const Buffer& x) {
  for (Index i = 0; i < size; ++i) {
    V sum = pack_at(x, i);
    for (Index j = 0; j < i; ++j) sum = sum - pack_at(root, i * size + j) * pack_at(x, j);
    set_pack(x, i, sum / pack_at(root, i * size + i));
  }
}

// x = L'^-1 x, for the leading block of side `size` of a factor of side `side`.
GANNET_OUTLINED inline void solve_upper(const Buffer& root, Index side, Index size,
                                        const Buffer& x) {
  for (Index i = size - 1; i >= 0; --i) {
    V sum = pack_at(x, i);
    for (Index j = i + 1; j < size; ++j) sum = sum - pack_at(root, j * side + i) * pack_at(x, j);
    set_pack(x, i, sum / pack_at(root, i * side + i));
  }
}

}  // namespace gannet::spatial::GANNET_TARGET
