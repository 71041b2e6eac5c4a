// The monitor's part in handling secrets: it says where each comes from, and gives the workload the
// stand-ins that the gateway makes. It reads no value.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/secret_binding.h"

namespace cordon::enforcer {

// Also hides the secrets' files.
llvm::Expected<std::vector<SecretBinding>> BindSecrets(const Job& job, Setup& setup);

// The store's random bytes, from which stand-ins derive. It makes them on first use.
llvm::Expected<std::string> StandInSeed(const std::string& store);

void GiveStandIns(const std::vector<StandIn>& stand_ins, const NetworkRules& rules, Setup& setup);

}  // namespace cordon::enforcer
