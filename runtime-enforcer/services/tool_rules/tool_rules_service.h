// Enforces a policy's `mcp` section. The relay, a confined program, goes between Cordon's caller
// and the workload's standard input and output. The monitor sees only its reports and questions.
#pragma once

#include <memory>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/control/broker.h"

namespace cordon::enforcer {

// Replaces this process's standard input and output with pipes at once, so that every service and
// level finds the relay's ends there. Call it before any service is prepared.
llvm::Error AddToolRulesServices(const Job& job, std::shared_ptr<Broker> broker,
                                 Services& services);

}  // namespace cordon::enforcer
