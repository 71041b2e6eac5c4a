// A command line of CPython, split where the guard goes in.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct PythonCommand {
  std::vector<std::string> interpreter;  // The interpreter and its options.
  std::vector<std::string> script;       // FILE, `-c CODE` or `-`, and then its arguments.
};

// Fails on another program, and on an option that would bypass the guard, such as -m and -i.
llvm::Expected<PythonCommand> ParsePythonCommand(std::span<const std::string> command);

}  // namespace cordon::enforcer
