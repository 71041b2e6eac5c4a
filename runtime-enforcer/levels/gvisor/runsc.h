// Finds and checks this host's runsc.
#pragma once

#include <map>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "support/error.h"

namespace cordon::enforcer::gvisor {

// The folder, beside runsc's real file, from which it executes its helpers.
inline constexpr const char* kHelperFolder = "gvisor-bin";

// Advice to append to an error, after a semicolon.
inline constexpr const char* kHowToGetRunsc =
    "install the package runsc, on Debian 12 with `apt install -t bookworm-backports runsc`, or a "
    "release from gvisor.dev";

struct Runsc {
  std::string path;                            // The real path.
  std::string version;                         // As runsc prints it, such as "release-20250820.0".
  std::map<std::string, std::string> helpers;  // Their real paths, by name.

  bool HasTermios2() const;  // False if the version is unknown.
};

// Finds the first runsc on the caller's PATH. It is refused if it is too old, or if the workload
// could replace it or one of its helpers.
llvm::Expected<Runsc> FindRunsc(const Job& job, AcceptMissing& accept);

}  // namespace cordon::enforcer::gvisor
