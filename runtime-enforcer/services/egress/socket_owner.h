// Finds the process that holds one of the workload's sockets. It labels events and decides nothing.
#pragma once

#include <sys/types.h>

#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/protocols/gateway_report.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class SocketOwners {
 public:
  // `diagnosis` is a NETLINK_SOCK_DIAG socket of the sandbox; `workload` is its first process.
  SocketOwners(UniqueFd diagnosis, pid_t workload);

  // Empty if the socket is closed, its process hides its descriptors, or the search is too long.
  Owner Find(const Flow& flow);

 private:
  UniqueFd diagnosis_;
  pid_t workload_;
  pid_t init_ = 0;
  pid_t latest_ = 0;  // The last owner found, which is the likeliest to hold the next socket too.
};

}  // namespace cordon::enforcer
