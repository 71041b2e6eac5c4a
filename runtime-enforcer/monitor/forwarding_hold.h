// Lets a service keep the gateway from forwarding while it does not yet know whether the workload
// has read a secret.
#pragma once

#include <vector>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

class ForwardingHold {
 public:
  // The gateway polls these in their order after each read from the workload. It waits while one is
  // readable, and forwards nothing more once one has hung up. A socket among them is not polled so:
  // it brings each Lapse, packed, before the others stop being readable. They stay the service's.
  virtual llvm::Expected<std::vector<int>> HoldDescriptors() = 0;

 protected:
  ~ForwardingHold() = default;
};

// Those of all the run's services.
llvm::Expected<std::vector<int>> HoldDescriptors(LiveRun& run);

}  // namespace cordon::enforcer
