// Which of the user's git settings go into a sandbox: those that decide what a commit contains or
// who made it. Only listed settings go, so one that holds a token stays outside unasked.
#pragma once

#include <string>

#include "runtime-enforcer/os/git.h"
#include "support/error.h"

namespace cordon::enforcer {

// Those settings of one config file, and its includes, in their order. git parses the file, unless
// the cache has the answer. A file that does not exist has none.
llvm::Expected<GitSettings> ReadCarriedSettings(const std::string& path);

// The same, of what GIT_CONFIG_COUNT and its variables set.
GitSettings CarriedSettingsOfEnvironment();

}  // namespace cordon::enforcer
