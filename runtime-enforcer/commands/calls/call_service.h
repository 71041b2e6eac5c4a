// The monitor's side of a detached sandbox. It takes calls one at a time, so that at every level an
// event belongs to the call during which it came, and it enforces their time limits.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "runtime-enforcer/commands/calls/callers.h"
#include "runtime-enforcer/commands/calls/server_link.h"
#include "runtime-enforcer/os/call_mark.h"
#include "runtime-enforcer/run/denial_list.h"

namespace cordon::enforcer {

// State that the service shares with its creator, which answers the last call once the record is
// written.
struct CallDesk {
  std::chrono::milliseconds idle_limit{};
  std::function<llvm::Error()> on_ready;
  ServerLink link;
  Callers callers;
  RunReport run;       // The whole run's report, as RunAndReport fills it in.
  uint64_t call = 0;   // 0 between calls.
  DenialList denials;  // The current call's denials.
};

std::unique_ptr<Service> MakeCallService(CallDesk& desk);

}  // namespace cordon::enforcer
