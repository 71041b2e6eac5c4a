// The runsc that this host has.
#pragma once

#include <string>

#include "runtime-enforcer/supervise/service.h"
#include "support/error.h"

namespace cordon::enforcer::gvisor {

struct Runsc {
  std::string path;     // Real.
  std::string version;  // As it says it, such as "release-20240101.0".
};

// The first on the caller's PATH. One that the workload could replace is refused.
llvm::Expected<Runsc> FindRunsc(const Job& job);

}  // namespace cordon::enforcer::gvisor
