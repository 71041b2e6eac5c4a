// Does something in a forked child, and waits for it. For a process that has one thread.
#pragma once

#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/error.h"

namespace cordon::enforcer {

struct ChildResult {
  int status = 0;      // As a shell gives it. 1 if `body` returned an error.
  std::string output;  // Both streams and that error, without space at either end.
};

// The child's input is /dev/null.
llvm::Expected<ChildResult> RunInChild(llvm::function_ref<llvm::Error()> body);

}  // namespace cordon::enforcer
