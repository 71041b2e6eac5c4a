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
  // Whether so much is queued that no further call should be.
  bool IsBacklogged() const;

  // `server` is the call server's pid on the host.
  void BorrowFrom(pid_t server);
  bool CanBorrow() const { return static_cast<bool>(Copy(STDIN_FILENO)); }
  // Copies of the server's pipes. None if the server has died, and the sandbox is about to end.
  llvm::Expected<std::vector<UniqueFd>> Borrow(const calls::Pipes& pipes) const;

  // What the monitor and its runtime have written to standard error since the last time.
  std::string TakeNotes();
  int notes() const { return notes_.get(); }  // Readable while there are any.

  void Close();

 private:
  UniqueFd Copy(int descriptor) const;

  std::optional<Link<calls::MonitorEnd>> input_;  // The sandbox's input, so the monitor only sends.
  std::optional<Link<calls::MonitorEnd>> output_;  // The monitor only reads.
  UniqueFd notes_;
  UniqueFd server_;  // A pidfd.
};

}  // namespace cordon::enforcer
