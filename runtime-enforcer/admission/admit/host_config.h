// Reads what the host's administrator demands of every run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/admission/admission.h"
#include "support/error.h"

namespace cordon::enforcer {

struct PermittedWaivers {
  std::vector<std::string> accept_missing;
  std::vector<std::string> lints;
};

// Its paths are absolute.
struct HostConfig {
  std::string digest;                                 // The file's SHA-256, in hex.
  std::string ceiling;                                // Empty for none.
  std::vector<std::string> trusted_keys;              // Empty if no signature is demanded.
  std::optional<PermittedWaivers> permitted_waivers;  // Absent if all are permitted.
};

// Empty only if there is no such file. One that cannot be read, understood or trusted is an error.
llvm::Expected<std::optional<HostConfig>> LoadHostConfig();

// Fails if anyone but root could change what the absolute `path` holds or leads to.
llvm::Error RequireRootOwned(const std::string& path);

}  // namespace cordon::enforcer
