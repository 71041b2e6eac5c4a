// Which of the user's git settings go into a sandbox: those that decide what a commit contains or
// who made it. Only listed settings go, so one that holds a token stays outside unasked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct CarriedSetting {
  std::string key;                   // Its section and its last name are in lower case.
  std::optional<std::string> value;  // Absent for a key that stands alone, which means true.
};
using CarriedSettings = std::vector<CarriedSetting>;

// Those settings of one config file, and its includes, in their order. git parses the file, unless
// the cache has the answer. A file that does not exist has none.
llvm::Expected<CarriedSettings> ReadCarriedSettings(const std::string& path);

// The same, of what GIT_CONFIG_COUNT and its variables set.
CarriedSettings CarriedSettingsOfEnvironment();

}  // namespace cordon::enforcer
