// A detached sandbox that lasts as long as its owner wants it. It has no idle limit. It ends, and
// its record is signed, when the owner calls End, destroys this object or dies.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/run/run.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

class OwnedSandbox {
 public:
  // The loop calls these. Either may be empty, and only `ended` may destroy the sandbox.
  struct Listener {
    // The sandbox takes calls. `notes` are Cordon's warnings, as lines for standard error.
    std::function<llvm::Error(const std::string& run, const std::string& notes)> ready;
    // Called once, when the record is signed, whatever ended the sandbox. Without a `ready` before
    // it, the sandbox could not start, and `report.outcome.message` says why.
    std::function<llvm::Error(RunReport report)> ended;
  };

  // Forks the monitor, and does not wait for the sandbox. The caller must have one thread. The
  // monitor is not the caller's child, and keeps none of its descriptors. It takes the caller's
  // variables and working directory as they are now. `request` is unchanged, and can be used again.
  static llvm::Expected<std::unique_ptr<OwnedSandbox>> Start(EventLoop& loop, RunRequest& request,
                                                             Listener listener);

  virtual ~OwnedSandbox() = default;

  // Calls in progress are killed. It may come before `ready`.
  virtual void End() = 0;
};

}  // namespace cordon::enforcer
