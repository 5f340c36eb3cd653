// MinGW's scalar exp(), log() and their kin use the x87 unit, and take several times as long as
// those of the UCRT, the C runtime that R for Windows loads. The linker's --wrap sends every call
// here, including those within MinGW's erfc() and lgamma(). Makevars.win and CMakeLists.txt list
// the same functions.
#ifdef GANNET_WRAPS_MATH

#include <windows.h>

namespace {

// Sought by name, since MinGW's import libraries hide these functions in some versions.
template <typename Function>
Function* from_ucrt(const char* name, Function* otherwise) {
  const HMODULE ucrt = LoadLibraryExW(L"ucrtbase.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  const FARPROC found = ucrt == nullptr ? nullptr : GetProcAddress(ucrt, name);
  if (found == nullptr) return otherwise;
  return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(found));
}

}  // namespace

#define GANNET_WRAP(name, parameters, arguments)                 \
  extern "C" double __real_##name parameters;                    \
  extern "C" double __wrap_##name parameters {                   \
    static auto* const kFound = from_ucrt(#name, __real_##name); \
    return kFound arguments;                                     \
  }

GANNET_WRAP(exp, (double x), (x))
GANNET_WRAP(log, (double x), (x))
GANNET_WRAP(log1p, (double x), (x))
GANNET_WRAP(pow, (double x, double y), (x, y))
GANNET_WRAP(sin, (double x), (x))
GANNET_WRAP(cos, (double x), (x))

#endif
