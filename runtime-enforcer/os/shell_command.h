// A command of the operator's, run by /bin/sh on the host.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

struct ShellCommand {
  // In a group of its own it can be ended with its children, but cannot prompt on the terminal.
  enum class Group { kCallers, kOwn };

  // `variables` are "NAME=VALUE", and beat the caller's. The caller waits for `pid`.
  static llvm::Expected<ShellCommand> Start(const std::string& command, std::string_view input,
                                            const std::vector<std::string>& variables, Group group);

  // The start of its standard output, once it has ended.
  std::string Output(size_t max_bytes) const;

  pid_t pid = -1;
  UniqueFd output;
};

// "exited with status 1" or "was killed by signal 9".
std::string DescribeWaitStatus(int status);

}  // namespace cordon::enforcer
