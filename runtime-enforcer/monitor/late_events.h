// Some events are journalled a while after they happen. A detached sandbox needs them in the call
// that caused them, and a service joins in that by having one of these as a second base.
#pragma once

#include <cstdint>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// It polls, or holds events back until a timer.
class Batcher {
 public:
  virtual llvm::Error CatchUp() = 0;

 protected:
  ~Batcher() = default;
};

// It journals folded events itself. It gets each occurrence in OnEvent, with a count of 0.
class Refolder {
 public:
  // How many of the occurrences that a Fold's line stands for are this service's to journal.
  virtual uint64_t Claim(const audit::Event& line) = 0;

 protected:
  ~Refolder() = default;
};

// Has each Batcher of the run journal what it knows by now.
llvm::Error CatchUp(LiveRun& run);

}  // namespace cordon::enforcer
