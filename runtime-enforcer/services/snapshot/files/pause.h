// Holds a sandbox's processes still, so that their files are as they were at one moment.
//
// A thread that this process traces is interrupted, which the workload can notice only as an EINTR.
// The tracer resumes it as it does after any stop, so the monitor's loop must not run during the
// pause. Any other process gets SIGSTOP, and SIGCONT when the pause ends.
#pragma once

#include <sys/types.h>

#include <memory>
#include <set>
#include <vector>

#include "support/error.h"

namespace cordon::snapshot {

class Pause {
 public:
  // Under gVisor only its kernel and its file server are stopped. gVisor expects no signal in the
  // processes that run the workload's code, and they wait at their next syscall.
  enum class Scope { kWorkload, kGvisor };

  // Stops all that descends from the sandbox's `init`.
  static llvm::Expected<std::unique_ptr<Pause>> Begin(pid_t init, Scope scope);

  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  explicit Pause(Scope scope) : scope_(scope) {}

  // Each of these returns whether what it looked at is still. Stop adds a process's children to
  // `next` once the process is.
  bool StopAllBeneath(pid_t init);
  bool Stop(pid_t process, std::vector<pid_t>& next);
  bool StopThread(pid_t process, pid_t thread);

  Scope scope_;
  std::set<pid_t> asked_;
  std::vector<pid_t> signalled_;  // Each parent comes before its children.
};

}  // namespace cordon::snapshot
