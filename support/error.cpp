#include "support/error.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/text.h"

namespace cordon {

llvm::Error MakeError(const llvm::Twine& message) {
  return llvm::make_error<llvm::StringError>(message,
                                             std::make_error_code(std::errc::invalid_argument));
}

llvm::Error SysError(const llvm::Twine& operation, const llvm::Twine& object, int error) {
  return llvm::make_error<llvm::StringError>(
      "cannot " + operation + " " + Quoted(object.str()) + ": " + std::strerror(error),
      std::error_code(error, std::generic_category()));
}

void CheckFailed(const char* file, int line, const char* expectation) {
  std::fprintf(stderr, "cordon: internal error at %s:%d: expected that %s\n", file, line,
               expectation);
  std::abort();
}

}  // namespace cordon
