// A run on standby is a sandbox that was built ahead of time, for a pool. Only Cordon's own call
// server runs in it. Until it is put to use it is not in the ledger, no operator's command finds
// it, and its time limit does not count. If it is never used, it leaves nothing in the store.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Calls `begin` when the run is put to use, which is now unless it is on standby.
llvm::Error WhenInUse(LiveRun& run, LiveRun::Callback begin);

// The same, but a run on standby calls `listen` before it enters the ledger. It is for opening a
// socket, whose clients are served only afterwards.
llvm::Error WhenHandedOut(LiveRun& run, LiveRun::Callback listen);

// A service that has copied something of the host's, which may change during the standby.
class Perishable {
 public:
  virtual bool IsStale() const = 0;

 protected:
  ~Perishable() = default;
};

}  // namespace cordon::enforcer
