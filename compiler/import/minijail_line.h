// The syntax of one statement of a minijail policy. It accepts what either of minijail's two
// parsers accepts, and notes syntax that only the compiler accepts.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/profile.h"

namespace cordon::import {

struct MinijailAction {
  enum class Kind { kVerdict, kBlock };  // What "kill" and a bare "return" do depends on the file.
  Kind kind = Kind::kVerdict;
  Verdict verdict;
};

// "arg0 == 1 && arg1 == 2 || arg0 == 3; return EIO". Either part may be absent.
struct MinijailFilter {
  std::vector<std::vector<ArgTest>> alternatives;
  std::optional<MinijailAction> action;
};

struct MinijailStatement {
  std::vector<std::string> syscalls;  // Leaves out the syscalls for other architectures.
  std::vector<MinijailFilter> filters;
  bool compiler_only = false;
};

struct MinijailContext {
  Arch arch;
  std::string place;
  std::function<std::optional<uint64_t>(std::string_view)> constant;
  Warnings& warnings;
};

// `line` has no comment and no continuation left in it.
llvm::Expected<MinijailStatement> ParseMinijailStatement(std::string_view line,
                                                         const MinijailContext& context);
llvm::Expected<MinijailAction> ParseMinijailAction(std::string_view text,
                                                   const MinijailContext& context);

}  // namespace cordon::import
