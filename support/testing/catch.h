// What every test includes: Catch2, named skips, and the unwrapping of llvm::Expected.
#pragma once

#include <unistd.h>

#include <stdexcept>
#include <string>

#include <llvm/Support/Error.h>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>

// The tests use the names from version 2 of Catch2, which Debian 12 has.
using Catch::Approx;
namespace Catch {
using namespace Matchers;
inline uint32_t rngSeed() { return getSeed(); }
}  // namespace Catch
#define CORDON_HAS_TEXT ::Catch::Matchers::ContainsSubstring
#else
#include <catch2/catch.hpp>
#define CORDON_HAS_TEXT ::Catch::Matchers::Contains
#endif

namespace cordon::testing {

void RecordSkip(const std::string& reason);

inline auto Has(const std::string& part) { return CORDON_HAS_TEXT(part); }

// Fails the test on an error.
inline void Must(llvm::Error error) {
  if (error) throw std::runtime_error(llvm::toString(std::move(error)));
}

template <typename T>
T Must(llvm::Expected<T> value) {
  Must(value.takeError());
  return std::move(*value);
}

// The error's message, or "" for a success.
inline std::string ErrorText(llvm::Error error) { return llvm::toString(std::move(error)); }

template <typename T>
std::string ErrorText(llvm::Expected<T> value) {
  return ErrorText(value.takeError());
}

}  // namespace cordon::testing

// Ends a test that cannot run here. CTest lists it as skipped, never as passed.
#define CORDON_SKIP(reason) return ::cordon::testing::RecordSkip(reason)

#define CORDON_NEED_ROOT() \
  if (::geteuid() != 0) CORDON_SKIP("it needs root")
