// A command line of CPython, split where the guard goes in.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct PythonCommand {
  std::vector<std::string> interpreter;  // With its options.
  std::vector<std::string> script;       // FILE, `-c CODE` or `-`, and then its arguments.
};

// Fails on another program, and on an option that would run code past the guard, as -m and -i.
llvm::Expected<PythonCommand> ParsePythonCommand(std::span<const std::string> command);

}  // namespace cordon::enforcer
