// Journals what a run uses: after five seconds, and then at intervals that double up to a minute.
// Processes are counted from /proc, so that a run without a cgroup is sampled too.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/limits/run_group.h"

namespace cordon::enforcer {

class Sampler {
 public:
  // `group` may be null.
  void Begin(LiveRun& run, const RunGroup* group);
  void Follow(pid_t command) { command_ = command; }

 private:
  llvm::Error Sample(LiveRun& run, const RunGroup* group) const;

  pid_t command_ = 0;
  int ticks_ = 0;
  int next_ = 1;
};

// A sample with the group's figures alone.
audit::Event UsageEvent(const GroupUse& use);

}  // namespace cordon::enforcer
