#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

class Broker;

// Adds only the services that the job needs. Returns the run's broker of approvals.
std::shared_ptr<Broker> AddEgressServices(const Job& job, Services& services);

bool NeedsGateway(const NetworkRules& rules);

// Whether an observer need not stop connections to IP addresses, because the gateway reports them.
// It must where there are calls, since a connection's process may be gone by then.
bool SparesConnects(const Job& job);

}  // namespace cordon::enforcer
