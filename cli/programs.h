// The programs in libexec/cordon that hold the commands which `cordon` itself does not. The build
// has each write its commands to NAME.commands, so `cordon` can list them without starting it.
#pragma once

#include <string>
#include <vector>

#include "cli/command_tree.h"
#include "support/error.h"

namespace cordon::cli {

struct Program {
  std::string name;
  std::vector<CommandTree> commands;
};

llvm::Expected<std::vector<Program>> ReadPrograms();
llvm::Error WriteCommands(const std::vector<CommandTree>& commands, const std::string& path);

// Replaces this process by the program, with the same arguments.
llvm::Error Execute(const Program& program, char** argv);

}  // namespace cordon::cli
