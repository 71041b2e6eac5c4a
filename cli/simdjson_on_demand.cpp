// Distributions ship simdjson only as a shared library, which with the C++ runtime behind it takes
// a millisecond to load. `cordon run` seldom parses JSON, so the few entry points that simdjson's
// header calls are defined here, and load the library at their first use.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include <simdjson.h>

namespace {

// `name` is mangled.
template <typename Function>
Function* Find(const char* name) {
  static void* const library = ::dlopen(CORDON_SIMDJSON_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  void* const symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    std::fprintf(stderr, "cordon: error: cannot load %s\n", CORDON_SIMDJSON_LIBRARY);
    std::_Exit(125);
  }
  return reinterpret_cast<Function*>(symbol);
}

}  // namespace

namespace simdjson {

internal::atomic_ptr<const implementation>& get_active_implementation() {
  static auto* const real =
      Find<decltype(get_active_implementation)>("_ZN8simdjson25get_active_implementationEv");
  return real();
}

namespace internal {

// Only for the text of its exceptions, which no message of ours repeats.
#define CORDON_EIGHT_TIMES(...)                                                              \
  __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, \
      __VA_ARGS__
const error_code_info error_codes[] = {
    CORDON_EIGHT_TIMES(CORDON_EIGHT_TIMES({UNEXPECTED_ERROR, "unexpected JSON"}))};
static_assert(std::size(error_codes) >= NUM_ERROR_CODES);

char* to_chars(char* first, const char* last, double value) {
  static auto* const real = Find<decltype(to_chars)>("_ZN8simdjson8internal8to_charsEPcPKcd");
  return real(first, last, value);
}

}  // namespace internal
}  // namespace simdjson
