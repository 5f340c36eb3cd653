#pragma once
// Packs of single-precision numbers and of 32-bit words. Include after simd/begin.hpp.

namespace gannet::GANNET_TARGET {

using NativeSingles = float __attribute__((vector_size(GANNET_VECTOR_BYTES)));
using NativeWords = std::uint32_t __attribute__((vector_size(GANNET_VECTOR_BYTES)));
using NativeIntegers = std::int32_t __attribute__((vector_size(GANNET_VECTOR_BYTES)));
using UnalignedSingles __attribute__((aligned(4))) = NativeSingles;
static_assert(alignof(UnalignedSingles) == alignof(float));

constexpr Index kSingleLanes = GANNET_VECTOR_BYTES / sizeof(float);

GANNET_FORMULA NativeWords words_of(NativeSingles x) { return reinterpret_cast<NativeWords>(x); }
GANNET_FORMULA NativeSingles from_words(NativeWords x) {
  return reinterpret_cast<NativeSingles>(x);
}
GANNET_FORMULA NativeSingles signed_value(NativeWords x) {
  return __builtin_convertvector(reinterpret_cast<NativeIntegers>(x), NativeSingles);
}

// native_larger() and native_smaller() return `b` where either argument is NaN.
// even_products() multiplies the low half of each 64-bit lane by `b`.
#if defined(GANNET_AVX512)
#define GANNET_INTEGERS(x) reinterpret_cast<__m512i>(x)
GANNET_FORMULA NativeSingles native_larger(NativeSingles a, NativeSingles b) {
  return _mm512_maskz_max_ps(0xffff, a, b);
}
GANNET_FORMULA NativeSingles native_smaller(NativeSingles a, NativeSingles b) {
  return _mm512_maskz_min_ps(0xffff, a, b);
}
GANNET_FORMULA NativeSingles native_root(NativeSingles x) {
  return _mm512_maskz_sqrt_ps(0xffff, x);
}
GANNET_FORMULA bool native_any_below(NativeSingles a, NativeSingles b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ) != 0;
}
GANNET_FORMULA NativeSingles native_bytes(const std::int8_t* data) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(data));
  return signed_value(reinterpret_cast<NativeWords>(_mm512_maskz_cvtepi8_epi32(0xffff, bytes)));
}
GANNET_FORMULA NativeBits even_products(NativeBits a, std::uint32_t b) {
  return reinterpret_cast<NativeBits>(
      _mm512_maskz_mul_epu32(0xff, GANNET_INTEGERS(a), GANNET_INTEGERS(NativeBits{} + b)));
}
#elif defined(GANNET_AVX2)
#define GANNET_INTEGERS(x) reinterpret_cast<__m256i>(x)
GANNET_FORMULA NativeSingles native_larger(NativeSingles a, NativeSingles b) {
  return _mm256_max_ps(a, b);
}
GANNET_FORMULA NativeSingles native_smaller(NativeSingles a, NativeSingles b) {
  return _mm256_min_ps(a, b);
}
GANNET_FORMULA NativeSingles native_root(NativeSingles x) { return _mm256_sqrt_ps(x); }
GANNET_FORMULA bool native_any_below(NativeSingles a, NativeSingles b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)) != 0;
}
GANNET_FORMULA NativeSingles native_bytes(const std::int8_t* data) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(data)));
}
GANNET_FORMULA NativeBits even_products(NativeBits a, std::uint32_t b) {
  return reinterpret_cast<NativeBits>(
      _mm256_mul_epu32(GANNET_INTEGERS(a), GANNET_INTEGERS(NativeBits{} + b)));
}
#else
GANNET_FORMULA NativeSingles native_larger(NativeSingles a, NativeSingles b) {
  return a > b ? a : b;
}
GANNET_FORMULA NativeSingles native_smaller(NativeSingles a, NativeSingles b) {
  return a < b ? a : b;
}
GANNET_FORMULA NativeSingles native_root(NativeSingles x) {
#ifdef __x86_64__
  return _mm_sqrt_ps(x);
#else
  return NativeSingles{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
#endif
}
GANNET_FORMULA bool native_any_below(NativeSingles a, NativeSingles b) {
  const auto below = reinterpret_cast<NativeBits>(a < b);
  return (below[0] | below[1]) != 0;
}
GANNET_FORMULA NativeSingles native_bytes(const std::int8_t* data) {
  return __builtin_convertvector((NativeIntegers{data[0], data[1], data[2], data[3]}),
                                 NativeSingles);
}
GANNET_FORMULA NativeBits even_products(NativeBits a, std::uint32_t b) {
  return (a & 0xffffffffU) * std::uint64_t{b};
}
#endif
#undef GANNET_INTEGERS

template <int... R>
struct WordPack {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
  NativeWords registers[sizeof...(R)];
};

// Registers worked in step, as in Pack.
template <int... R>
struct SinglePack {
  using Words = WordPack<R...>;
  static constexpr Index kLanes = Index{sizeof...(R)} * kSingleLanes;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has another target
  NativeSingles registers[sizeof...(R)];

  static GANNET_FORMULA SinglePack filled(float value) {
    return {{(static_cast<void>(R), value - NativeSingles{})...}};
  }
  static GANNET_FORMULA SinglePack from(const float* data) {
    return {{*reinterpret_cast<const UnalignedSingles*>(data + R * kSingleLanes)...}};
  }
  static GANNET_FORMULA SinglePack from(const std::int8_t* data) {
    return {{native_bytes(data + R * kSingleLanes)...}};
  }
  GANNET_FORMULA void to(float* data) const {
    ((*reinterpret_cast<UnalignedSingles*>(data + R * kSingleLanes) = registers[R]), ...);
  }

  // first, first + step, first + 2 step, ...
  static GANNET_FORMULA Words counting(std::uint32_t first, std::uint32_t step) {
    NativeWords lanes{};
    for (std::uint32_t lane = 0; lane < kSingleLanes; ++lane) lanes[lane] = lane;
    return {{(lanes + std::uint32_t{R * kSingleLanes}) * step + first...}};
  }
};

using Singles = SinglePack<0, 1, 2, 3>;

template <typename V>
GANNET_FORMULA V filled(float value) {
  return V::filled(value);
}

template <typename V, typename T>
GANNET_FORMULA V load_singles(const HostView<T>& view, Index first) {
  assert(first + V::kLanes <= view.size());
  return V::from(&view[first]);
}

template <typename V>
GANNET_FORMULA typename V::Words counting(std::uint32_t first, std::uint32_t step) {
  return V::counting(first, step);
}

#define GANNET_SINGLE_OPERATOR(op)                                                  \
  template <int... R>                                                               \
  GANNET_FORMULA SinglePack<R...> operator op(const SinglePack<R...>& a,            \
                                              const SinglePack<R...>& b) {          \
    return {{(a.registers[R] op b.registers[R])...}};                               \
  }                                                                                 \
  template <int... R>                                                               \
  GANNET_FORMULA SinglePack<R...> operator op(const SinglePack<R...>& a, float b) { \
    return {{(a.registers[R] op b)...}};                                            \
  }                                                                                 \
  template <int... R>                                                               \
  GANNET_FORMULA SinglePack<R...> operator op(float a, const SinglePack<R...>& b) { \
    return {{(a op b.registers[R])...}};                                            \
  }

GANNET_SINGLE_OPERATOR(+)
GANNET_SINGLE_OPERATOR(-)
GANNET_SINGLE_OPERATOR(*)
GANNET_SINGLE_OPERATOR(/)
#undef GANNET_SINGLE_OPERATOR

template <int... R>
GANNET_FORMULA SinglePack<R...> operator-(const SinglePack<R...>& x) {
  return {{-x.registers[R]...}};
}

template <int... R>
GANNET_FORMULA SinglePack<R...> at_least(const SinglePack<R...>& x, const SinglePack<R...>& floor) {
  return {{native_larger(floor.registers[R], x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA SinglePack<R...> at_least(const SinglePack<R...>& x, float floor) {
  return at_least(x, SinglePack<R...>::filled(floor));
}

template <int... R>
GANNET_FORMULA SinglePack<R...> at_most(const SinglePack<R...>& x, float ceiling) {
  return {{native_smaller(ceiling - NativeSingles{}, x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA SinglePack<R...> magnitude(const SinglePack<R...>& x) {
  return {{from_words(words_of(x.registers[R]) & 0x7fffffffU)...}};
}

template <int... R>
GANNET_FORMULA SinglePack<R...> where_below(const SinglePack<R...>& x, float limit,
                                            const SinglePack<R...>& below,
                                            const SinglePack<R...>& otherwise) {
  return {{(x.registers[R] < limit ? below.registers[R] : otherwise.registers[R])...}};
}

template <int... R>
GANNET_FORMULA bool any_below(const SinglePack<R...>& x, float limit) {
  NativeSingles least = x.registers[0];
  ((least = R == 0 ? least : native_smaller(least, x.registers[R])), ...);
  return native_any_below(least, limit - NativeSingles{});
}

template <int... R>
GANNET_FORMULA float sum_lanes(const SinglePack<R...>& x) {
  const NativeSingles sums = (... + x.registers[R]);
  float total = 0;
  _Pragma("GCC unroll 4") for (Index lane = 0; lane < kSingleLanes; lane += 4) {
    total += (sums[lane] + sums[lane + 1]) + (sums[lane + 2] + sums[lane + 3]);
  }
  return total;
}

template <int... R>
GANNET_FORMULA SinglePack<R...> single_sqrt(const SinglePack<R...>& x) {
  return {{native_root(x.registers[R])...}};
}

template <int... R>
GANNET_FORMULA WordPack<R...> mixed(const WordPack<R...>& a, const WordPack<R...>& b,
                                    std::uint32_t key) {
  return {{(a.registers[R] ^ b.registers[R] ^ key)...}};
}

template <int... R>
GANNET_FORMULA WordPack<R...> low_product(const WordPack<R...>& a, std::uint32_t b) {
  return {{(a.registers[R] * b)...}};
}

GANNET_FORMULA NativeWords native_high_product(NativeWords a, std::uint32_t b) {
  const auto pairs = reinterpret_cast<NativeBits>(a);
  return reinterpret_cast<NativeWords>(even_products(pairs, b) >> 32U |
                                       (even_products(pairs >> 32U, b) & ~0ULL << 32U));
}

template <int... R>
GANNET_FORMULA WordPack<R...> high_product(const WordPack<R...>& a, std::uint32_t b) {
  return {{native_high_product(a.registers[R], b)...}};
}

// The words as signed integers, rounded to single precision.
template <int... R>
GANNET_FORMULA SinglePack<R...> signed_value(const WordPack<R...>& x) {
  return {{signed_value(x.registers[R])...}};
}

}  // namespace gannet::GANNET_TARGET
