// The monitor's part in handling secrets: it gives the workload a stand-in for each value.
#pragma once

#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/secret_binding.h"

namespace cordon::enforcer {

// Gives the workload its stand-ins, and hides the secrets' files. It reads no value.
llvm::Expected<std::vector<SecretBinding>> BindSecrets(const Job& job, Setup& setup);

}  // namespace cordon::enforcer
