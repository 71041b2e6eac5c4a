// The errors of the protocol. docs/reference/serve.md lists their codes.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer::serve {

enum class Code {
  kBadRequest = 1,
  kVersion,
  kNotFound,
  kForbidden,
  kLimit,
  kStartFailed,
  kSandboxEnded,
  kFile,
  kCancelled,
  kFailed,
  kPolicy,
  kProtocol,
};

// An error that keeps its code until Failure::Of.
llvm::Error Refusal(Code code, const std::string& message);

struct Failure {
  // `otherwise` is the code of an error that Refusal did not make.
  static Failure Of(llvm::Error error, Code otherwise = Code::kFailed);

  std::string Json() const;

  Code code = Code::kFailed;
  std::string message;
  int error_number = 0;
  std::string report;  // As JSON, if a call failed.
};

// Such as "ENOENT".
std::string ErrnoName(int number);

// The line of the event that precedes a hang-up.
std::string FatalEvent(const Failure& failure);

}  // namespace cordon::enforcer::serve
