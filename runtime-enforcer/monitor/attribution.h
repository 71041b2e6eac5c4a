// In a detached sandbox, each event belongs to the call whose process caused it. Most events take
// the call from the mark of a stopped thread (os/call_mark.h). These classes serve the rest, and a
// service takes part by also deriving from one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/policy/evaluate.h"
#include "compiler/policy/filter_spec.h"
#include "runtime-enforcer/monitor/find_service.h"
#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/call_mark.h"

namespace cordon::enforcer {

inline bool TakesCalls(const Job& job) {
  return job.command.size() == 1 && job.command.front() == kCallServerPath;
}

// The service that runs the calls.
class CallRoster {
 public:
  virtual int64_t last_call() const = 0;
  // If only one call can have had a process since the late events last arrived, that call. Else 0.
  virtual int64_t SoleCall() const = 0;

 protected:
  ~CallRoster() = default;
};

// A service that hears of connections from another process, and so only after a while.
class ConnectionWatcher {
 public:
  // A thread is about to connect to `endpoint`, which is an address and a port.
  virtual void OnConnecting(const std::string& endpoint, const Caller& caller) = 0;
  // Calls `done` once it has journalled what that process knows by now. `ended` is a call or 0.
  virtual llvm::Error Sync(int64_t ended, LiveRun::Callback done) = 0;

 protected:
  ~ConnectionWatcher() = default;
};

// A service that journals the hits of a limit. A cgroup's counters do not say whom they counted, so
// the tracer tells when one may just have risen.
class HitWatcher {
 public:
  // A process has died of SIGKILL.
  virtual llvm::Error OnKilled(const Caller& /*victim*/) { return llvm::Error::success(); }
  virtual llvm::Error OnForkRefused(const Caller& /*parent*/) { return llvm::Error::success(); }
  virtual llvm::Error OnFileTooLarge(const Caller& /*writer*/) { return llvm::Error::success(); }

 protected:
  ~HitWatcher() = default;
};

llvm::Error TellOfHit(LiveRun& run, llvm::Error (HitWatcher::*hit)(const Caller&),
                      const Caller& caller);

// As CallRoster::SoleCall. 0 if the run takes no calls.
int64_t SoleCallOf(LiveRun& run);

const Services& ServicesOf(LiveRun& run);

// Null if no service of the run is a T.
template <typename T>
T* FindService(LiveRun& run) {
  return Among<T>(ServicesOf(run));
}

// The guards that stop each attempt to change a mark. None if the job takes no calls.
std::vector<SyscallRule> MarkGuards(const Job& job, MarkLimit limit);
bool ChangesMark(const SyscallProbe& probe, MarkLimit limit);

// The guards that let the tracer see whose fork the `pids` limit refused.
std::vector<SyscallRule> ForkGuards();
// Adds those and the MarkGuards that the job needs on a Linux kernel.
void AddCallGuards(const Job& job, FilterSpec& spec);
bool IsFork(const SyscallProbe& probe);

}  // namespace cordon::enforcer
