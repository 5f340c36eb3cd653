// Closes simd/begin.hpp.
#pragma once

#if defined(GANNET_AVX512) || defined(GANNET_AVX2)
#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif
#endif
