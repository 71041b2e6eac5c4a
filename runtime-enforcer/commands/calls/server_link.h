// The monitor's end of a detached sandbox's standard streams. It never waits.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/call_checks.h"
#include "runtime-enforcer/protocols/link.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class ServerLink {
 public:
  using Receiver = Link<calls::MonitorEnd>::Receiver;

  // Makes this process's standard streams the far ends, for the sandbox to inherit.
  llvm::Error TakeOverStreams();

  llvm::Error Begin(LiveRun& run, Receiver receiver);
  llvm::Error Send(const calls::ToServer& message) { return input_->Post(message); }

  // What the monitor and its runtime have written to standard error since the last time.
  std::string TakeNotes();

  void Close();

 private:
  std::optional<Link<calls::MonitorEnd>> input_;  // The sandbox's input, so the monitor only sends.
  std::optional<Link<calls::MonitorEnd>> output_;  // The monitor only reads.
  UniqueFd notes_;
};

}  // namespace cordon::enforcer
