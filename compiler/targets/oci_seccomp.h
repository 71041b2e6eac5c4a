// A policy's syscalls as the seccomp profile of the OCI runtime specification, which Docker, Podman
// and Kubernetes also take.
#pragma once

#include <string>

#include "compiler/targets/emission.h"

namespace cordon {

enum class SeccompRuntime {
  kRunc,   // Also crun. Both pass the rules to libseccomp.
  kRunsc,  // runsc with --oci-seccomp. The profile suits only runsc.
};

// The profile as JSON. Answers for the `syscalls` section, and adds what the runtime needs.
llvm::Expected<std::string> OciSeccomp(Emission& out, SeccompRuntime runtime);

// Whether such a profile answers unlisted calls with another errno than EPERM.
bool HasOwnDefaultErrno(const std::string& profile);

}  // namespace cordon
