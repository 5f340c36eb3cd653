#pragma once
// One vector register, and the few operations that the vector extensions spell badly.

namespace gannet::GANNET_TARGET {

using Native = double __attribute__((vector_size(GANNET_VECTOR_BYTES)));
using NativeBits = std::uint64_t __attribute__((vector_size(GANNET_VECTOR_BYTES)));

constexpr Index kNativeLanes = GANNET_VECTOR_BYTES / sizeof(double);

GANNET_FORMULA NativeBits bits_of(Native x) { return reinterpret_cast<NativeBits>(x); }
GANNET_FORMULA Native from_bits(NativeBits bits) { return reinterpret_cast<Native>(bits); }
GANNET_FORMULA Native native_splat(double value) { return value - Native{}; }

// Clang ignores an alignment that is written after the equals sign.
using Unaligned __attribute__((aligned(8))) = Native;
static_assert(alignof(Unaligned) == alignof(double));

GANNET_FORMULA Native native_load(const double* data) {
  return *reinterpret_cast<const Unaligned*>(data);
}
GANNET_FORMULA void native_store(double* data, Native x) {
  *reinterpret_cast<Unaligned*>(data) = x;
}

// native_max() and native_min() return `b` where either argument is NaN.
// native_lanes_below() has a bit for each lane in which a < b.
#if defined(GANNET_AVX512)
// The masked forms avoid GCC 12's false warning about its own unmasked ones.
GANNET_FORMULA Native native_max(Native a, Native b) { return _mm512_maskz_max_pd(0xff, a, b); }
GANNET_FORMULA Native native_min(Native a, Native b) { return _mm512_maskz_min_pd(0xff, a, b); }
GANNET_FORMULA Native native_sqrt(Native x) { return _mm512_maskz_sqrt_pd(0xff, x); }
GANNET_FORMULA unsigned native_lanes_below(Native a, Native b) {
  return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
}
#elif defined(GANNET_AVX2)
GANNET_FORMULA Native native_max(Native a, Native b) { return _mm256_max_pd(a, b); }
GANNET_FORMULA Native native_min(Native a, Native b) { return _mm256_min_pd(a, b); }
GANNET_FORMULA Native native_sqrt(Native x) { return _mm256_sqrt_pd(x); }
GANNET_FORMULA unsigned native_lanes_below(Native a, Native b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ));
}
#elif defined(__x86_64__)
GANNET_FORMULA Native native_max(Native a, Native b) { return _mm_max_pd(a, b); }
GANNET_FORMULA Native native_min(Native a, Native b) { return _mm_min_pd(a, b); }
GANNET_FORMULA Native native_sqrt(Native x) { return _mm_sqrt_pd(x); }
GANNET_FORMULA unsigned native_lanes_below(Native a, Native b) {
  return _mm_movemask_pd(_mm_cmplt_pd(a, b));
}
#else
GANNET_FORMULA Native native_max(Native a, Native b) { return a > b ? a : b; }
GANNET_FORMULA Native native_min(Native a, Native b) { return a < b ? a : b; }
GANNET_FORMULA Native native_sqrt(Native x) { return Native{std::sqrt(x[0]), std::sqrt(x[1])}; }
GANNET_FORMULA unsigned native_lanes_below(Native a, Native b) {
  return (a[0] < b[0] ? 1U : 0U) | (a[1] < b[1] ? 2U : 0U);
}
#endif

GANNET_FORMULA double native_sum(Native x) {
#if GANNET_VECTOR_BYTES == 64
  using Half = double __attribute__((vector_size(32)));
  const Half half = Half{x[0], x[1], x[2], x[3]} + Half{x[4], x[5], x[6], x[7]};
  return (half[0] + half[2]) + (half[1] + half[3]);
#elif GANNET_VECTOR_BYTES == 32
  return (x[0] + x[2]) + (x[1] + x[3]);
#else
  return x[0] + x[1];
#endif
}

}  // namespace gannet::GANNET_TARGET
