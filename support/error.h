// Failures of the system are returned as llvm::Error. Our own bugs abort, in release builds too. A
// policy author's mistakes are neither: they are diagnostics.
#pragma once

#include <cerrno>
#include <optional>

#include <llvm/ADT/Twine.h>
#include <llvm/Support/Error.h>

namespace cordon {

llvm::Error MakeError(const llvm::Twine& message);

// "cannot OPERATION 'OBJECT': REASON". llvm::errorToErrorCode gives the errno back.
llvm::Error SysError(const llvm::Twine& operation, const llvm::Twine& object, int error = errno);

// The value, or nothing if the error's cause does not matter.
template <typename T>
std::optional<T> ToOptional(llvm::Expected<T> value) {
  if (value) return std::optional<T>(std::in_place, std::move(*value));
  llvm::consumeError(value.takeError());
  return std::nullopt;
}

[[noreturn]] void CheckFailed(const char* file, int line, const char* expectation);

}  // namespace cordon

#define CORDON_CHECK(condition, expectation) \
  ((condition) ? void() : ::cordon::CheckFailed(__FILE_NAME__, __LINE__, expectation))

#define CORDON_TRY(expression)                                  \
  do {                                                          \
    if (llvm::Error try_error = (expression)) return try_error; \
  } while (false)

// CORDON_ASSIGN(const std::string text, ReadFile(path, limit));
#define CORDON_ASSIGN(declaration, expression) \
  CORDON_ASSIGN_VIA(CORDON_JOIN(expected_, __LINE__), declaration, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesised.
#define CORDON_ASSIGN_VIA(holder, declaration, expression) \
  auto holder = (expression);                              \
  if (!holder) return holder.takeError();                  \
  declaration = std::move(*holder)
// NOLINTEND(bugprone-macro-parentheses)
#define CORDON_JOIN(a, b) CORDON_JOIN_EXPANDED(a, b)
#define CORDON_JOIN_EXPANDED(a, b) a##b
