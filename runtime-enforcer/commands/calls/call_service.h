// The monitor's side of a detached sandbox. It runs calls side by side, enforces their time limits,
// and tells the journal which call an event belongs to.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "runtime-enforcer/commands/calls/callers.h"
#include "runtime-enforcer/commands/calls/server_link.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/run/denial_list.h"

namespace cordon::enforcer {

// A call, from its first line in the journal until its last.
struct OpenCall {
  Callers::Id caller = 0;  // 0 once a call in the background has started.
  std::string program;
  std::string folder;
  bool is_builtin = false;
  bool in_background = false;
  bool awaits_pipes = false;
  bool command_has_ended = false;  // Only its late events are still awaited.
  // Set when the command ends, or earlier if the monitor ends the call.
  std::optional<audit::Outcome> outcome;
  int start_error = 0;
  EventLoop::Timer timer;
  size_t input_untaken = 0;
  size_t output_untaken = 0;
  DenialList denials;
};

// State that the service shares with its creator, which answers the last calls once the record is
// written.
struct CallDesk {
  // Sends what the monitor has written to standard error, as a part of this caller's.
  void PassNotes(Callers::Id caller);
  // Call it after the run's end. It may block.
  void AnswerTheRest();

  std::optional<std::chrono::milliseconds> idle_limit;
  std::function<llvm::Error()> on_ready;
  bool has_owner = false;  // The owner gets the notes, and no caller does.
  ServerLink link;
  Callers callers;
  RunReport run;  // The whole run's report, as RunAndReport fills it in.
  std::map<int64_t, OpenCall> open_calls;
};

std::unique_ptr<Service> MakeCallService(CallDesk& desk);

}  // namespace cordon::enforcer
