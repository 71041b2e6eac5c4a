// Starts one of the programs in libexec/cordon with a socket to it, for a Channel.
#pragma once

#include <span>
#include <string_view>

#include "support/child_process.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

struct HelperProgram {
  ChildProcess process;
  UniqueFd socket;
};

// The program's one argument is the number of its end. That end keeps the number that it has here,
// so it displaces no descriptor that the user gave Cordon, such as the 3 of `file:/dev/fd/3`.
llvm::Expected<HelperProgram> StartHelper(std::string_view name, ChildOptions options = {});

// Call it in the helper's `main`. If a person started the program, it says what it is for, and
// exits.
UniqueFd SocketToStarter(std::span<char*> words);

}  // namespace cordon::enforcer
