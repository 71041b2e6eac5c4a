// The runsc that this host has.
#pragma once

#include <map>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "support/error.h"

namespace cordon::enforcer::gvisor {

// The folder, beside its own real file, from which runsc executes its helpers.
inline constexpr const char* kHelperFolder = "gvisor-bin";

// As advice, which follows a semicolon.
inline constexpr const char* kHowToGetRunsc =
    "install the package runsc, on Debian 12 with `apt install -t bookworm-backports runsc`, or a "
    "release from gvisor.dev";

struct Runsc {
  std::string path;                            // Real.
  std::string version;                         // As it says it, such as "release-20250820.0".
  std::map<std::string, std::string> helpers;  // Their real paths, by name.

  bool HasTermios2() const;  // False if the version is unknown.
};

// The first on the caller's PATH. It is refused if it is too old, or if the workload could replace
// it or one of its helpers.
llvm::Expected<Runsc> FindRunsc(const Job& job, AcceptMissing& accept);

}  // namespace cordon::enforcer::gvisor
