#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

class Broker;

// Adds only the services that the job needs. Returns the run's broker of approvals.
std::shared_ptr<Broker> AddEgressServices(const Job& job, Services& services);

bool NeedsGateway(const NetworkRules& rules);

}  // namespace cordon::enforcer
