// What the operator binds a policy's names to. A policy only names secrets, approvers and sinks;
// the variables, files, commands and URLs behind them come from here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct OperatorConfig {
  std::map<std::string, std::string> secrets;  // "env:VARIABLE", "file:PATH" or "command:SHELL".
  std::map<std::string, std::string> sinks;    // "stderr", "syslog", "command:SHELL" or a URL.
  std::string approver;                        // A shell command. Empty if there is none.
  std::string approval_timeout;                // As written, such as "2m". Empty for the default.
  std::string file;                            // The real path that was read, if any.
};

// As given on the command line. Each overrides the file.
struct ConfigFlags {
  std::string file;                  // Instead of config.json in the store, which may be absent.
  std::vector<std::string> secrets;  // "NAME=SOURCE"
  std::vector<std::string> sinks;    // "NAME=SINK"
  std::string approver;
  std::string approval_timeout;
};

// Checks the file's shape. The services check the bindings that a policy uses.
llvm::Expected<OperatorConfig> LoadOperatorConfig(const ConfigFlags& flags,
                                                  const std::string& store);

}  // namespace cordon::enforcer
