// Some events are journalled a while after they happen. A detached sandbox must attribute them to
// the call that caused them. A service takes part by also deriving from one of these classes.
#pragma once

#include <cstdint>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// A service that polls, or that holds events back until a timer fires.
class Batcher {
 public:
  virtual llvm::Error CatchUp() = 0;

 protected:
  ~Batcher() = default;
};

// A service that journals folded events itself. It gets each occurrence in OnEvent, with a count of
// 0.
class Refolder {
 public:
  // Returns how many of the occurrences in a Fold's line this service will journal itself.
  virtual uint64_t Claim(const audit::Event& line) = 0;

 protected:
  ~Refolder() = default;
};

// Makes each Batcher of the run journal its pending events.
llvm::Error CatchUp(LiveRun& run);

}  // namespace cordon::enforcer
