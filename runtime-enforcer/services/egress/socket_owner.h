// Finds the process that holds one of the workload's sockets. It labels events and decides nothing.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "runtime-enforcer/monitor/guest_sockets.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/protocols/gateway_report.h"
#include "runtime-enforcer/services/egress/recent_connects.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class SocketOwners {
 public:
  // The owner is empty if the socket is closed, its process hides its descriptors, or the search is
  // too long. In a detached sandbox, the call may be known even so.
  using Found = std::function<llvm::Error(uint64_t ticket, Owner owner)>;

  // `diagnosis` is a NETLINK_SOCK_DIAG socket of the sandbox; `workload` is its first process. If
  // the run has a guest, that is asked instead.
  SocketOwners(LiveRun& run, UniqueFd diagnosis, pid_t workload, bool is_machine, Found found);

  // Calls `found` once, now or later.
  llvm::Error Find(uint64_t ticket, const Flow& flow, bool is_hurried);

  RecentConnects& connects() { return connects_; }

  // Call it once a second. It stops waiting for a guest that is slow to answer.
  llvm::Error Tick();
  // Call it when the guest has gone.
  llvm::Error Finish();

 private:
  struct Asked {
    Flow flow;
    int ticks = 0;
  };

  Owner FindOnHost(const Flow& flow, ProcSearch search);
  // What can be told of a flow without finding its socket.
  Owner Infer(const Flow& flow) const;
  llvm::Error Answer(uint64_t ticket, const Flow& flow, Owner owner);
  llvm::Error GiveUp(int min_age);

  LiveRun& run_;
  UniqueFd diagnosis_;
  pid_t workload_;
  bool is_machine_;
  Found found_;
  pid_t init_ = 0;
  pid_t latest_ = 0;  // The last owner found, which is the likeliest to hold the next socket too.
  GuestSockets* guest_ = nullptr;
  std::map<uint64_t, Asked> asked_;  // The guest's open questions, by ticket.
  RecentConnects connects_;
  bool finished_ = false;
};

}  // namespace cordon::enforcer
