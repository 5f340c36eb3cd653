// Compiles what follows, up to simd/end.hpp, for one instruction set: GANNET_AVX512 or GANNET_AVX2
// if the file defined it, else the baseline.
//
// The linker keeps one copy of each inline function, and a wide copy would crash an older
// processor. So all code in between lives in namespace gannet::GANNET_TARGET, and every other
// header, the standard library's too, is included before this one. Lambdas, friends defined in a
// class and static initialisers do not reliably take the target: use none.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "compute/view.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(GANNET_AVX512)
#define GANNET_TARGET avx512
#define GANNET_VECTOR_BYTES 64
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx2,fma"))), \
                             apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,avx2,fma")
#endif

#elif defined(GANNET_AVX2)
#define GANNET_TARGET avx2
#define GANNET_VECTOR_BYTES 32
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

#else
#define GANNET_TARGET baseline
#define GANNET_VECTOR_BYTES 16
#endif

// Formulas are inlined. Large ones are called on the CPU, and outlined ones on both backends.
#define GANNET_FORMULA inline __attribute__((always_inline))
#define GANNET_LARGE_FORMULA __attribute__((noinline))
#define GANNET_OUTLINED __attribute__((noinline))
#define GANNET_ROLLED

#include "compute/simd/math.hpp"
