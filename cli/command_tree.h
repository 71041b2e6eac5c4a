// The tree of declared commands, so that the manual and completion cannot go stale.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::cli {

struct Argument {
  std::vector<std::string> flags;  // "-o", "--output". None for a positional.
  std::string value;               // What the help calls it. Empty if it takes none.
  std::string help;
  std::vector<std::string> choices;
  bool is_required = false;
  bool repeats = false;
};

struct CommandTree {
  std::string name;
  std::string summary;
  bool takes_command = false;  // Whether it takes a command after "--".
  std::vector<Argument> arguments;
  std::vector<CommandTree> subcommands;
};

// All of `cordon`: the commands of this program, and of the others.
llvm::Expected<CommandTree> DescribeCommands();

}  // namespace cordon::cli
