// Holds each call that the filter stops, sends it to the monitor, and applies the monitor's reply.
// gVisor has no seccomp listener, and its own trace points do not see a call that a filter refused.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "runtime-enforcer/inside/gvisor_init/terminal_requests.h"
#include "runtime-enforcer/protocols/gvisor_protocol.h"

namespace cordon::enforcer::gvisor {

class Tracer {
 public:
  Tracer(const InitPlan& plan, InitEnd& monitor, pid_t command)
      : plan_(plan), monitor_(monitor), command_(command) {}

  void OnStatus(pid_t thread, int status);
  // False if the call could not be refused, and so the run must end.
  bool OnReply(Reply reply);

 private:
  // Cached, because each syscall that init makes costs as much as one of the workload's.
  struct Thread {
    pid_t process = 0;
    std::string program;
    UniqueFd memory;
    uint64_t serial = 0;                // The serial of the Stop that it is waiting in.
    int signal = 0;                     // A signal to deliver after that Stop.
    std::optional<CallRegisters> call;  // The call, if it has not run yet.
    int64_t mark = 0;
  };

  Thread& Know(pid_t thread);
  int64_t MarkOf(pid_t thread);
  void Hold(pid_t thread, Stop::Cause cause, int signal = 0);
  Snapshot Read(pid_t thread, const PathSlot& slot, const Stop& stop);
  void OnSignal(pid_t thread, int signal);
  void OnExecuted(pid_t process);
  void Forget(pid_t thread);

  const InitPlan& plan_;
  InitEnd& monitor_;
  pid_t command_;
  bool started_ = false;
  std::map<pid_t, Thread> threads_;
  std::map<uint64_t, pid_t> held_;
  std::set<pid_t> executed_;
  TerminalRequests terminal_requests_;
  uint64_t serials_ = 0;
};

}  // namespace cordon::enforcer::gvisor
