// Finds the process that holds one of the workload's sockets. It labels events and decides nothing.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "runtime-enforcer/monitor/guest_sockets.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/protocols/gateway_report.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class SocketOwners {
 public:
  // The owner is empty if the socket is closed, its process hides its descriptors, or the search is
  // too long.
  using Found = std::function<llvm::Error(uint64_t ticket, Owner owner)>;

  // `diagnosis` is a NETLINK_SOCK_DIAG socket of the sandbox; `workload` is its first process. If
  // the run has a guest, that is asked instead.
  SocketOwners(LiveRun& run, UniqueFd diagnosis, pid_t workload, Found found);

  // Calls `found` once, now or later.
  llvm::Error Find(uint64_t ticket, const Flow& flow);

  // Call it once a second. It stops waiting for a guest that is slow to answer.
  llvm::Error Tick();
  // Call it when the guest has gone.
  llvm::Error Finish();

 private:
  Owner FindOnHost(const Flow& flow);
  llvm::Error GiveUp(int min_age);

  UniqueFd diagnosis_;
  pid_t workload_;
  Found found_;
  pid_t init_ = 0;
  pid_t latest_ = 0;  // The last owner found, which is the likeliest to hold the next socket too.
  GuestSockets* guest_ = nullptr;
  std::map<uint64_t, int> asked_;  // For each ticket, the ticks since the guest was asked.
  bool finished_ = false;
};

}  // namespace cordon::enforcer
