// The monitor's end of a detached sandbox's standard streams. It never waits, and it trusts nothing
// that it reads: a guest's kernel may have been taken over.
#pragma once

#include <functional>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/call_frames.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class ServerLink {
 public:
  using Receiver = std::function<llvm::Error(const Frame&)>;

  // Makes this process's standard streams the far ends, for the sandbox to inherit.
  llvm::Error TakeOverStreams();

  void Begin(LiveRun& run, Receiver receiver);
  void Send(const Frame& frame);

  // What the monitor and its runtime have written to standard error since the last time.
  std::string TakeNotes();

  void Close();

  static llvm::Error Violation();

 private:
  llvm::Error Read();
  void Flush();

  LiveRun* run_ = nullptr;
  Receiver receiver_;
  UniqueFd input_;  // The sandbox's.
  UniqueFd output_;
  UniqueFd notes_;
  std::string unsent_;
  FrameReader reader_{kChunkBytes};
};

}  // namespace cordon::enforcer
