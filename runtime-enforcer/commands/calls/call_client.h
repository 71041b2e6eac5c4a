// The caller's side of one call, driven by an event loop. It never waits, so one process can have
// many calls in progress, in any number of sandboxes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/protocols/call_request.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

class CallClient {
 public:
  using Stream = calls::Output::Stream;

  // The loop calls these, and Start and the methods below never do. Any may be empty. An error from
  // one is returned by the loop's RunOnce. Only `ended` may destroy the client.
  struct Listener {
    // The call is in the journal, under this number. Its command may still fail to start.
    std::function<llvm::Error(uint64_t call)> began;
    // At most 64 KiB at a time. A terminal's output is all kOutput, and is not filtered.
    std::function<llvm::Error(Stream stream, std::string_view bytes)> output;
    // `unwritten()` has fallen to 0.
    std::function<llvm::Error()> drained;
    // Called once, after all output. An error means that the call was refused, or that its end is
    // not known.
    std::function<llvm::Error(llvm::Expected<RunReport> report)> ended;
    // If this is set, the sandbox lends the call's pipes where it can, in the order of
    // calls::Pipes. They come just before `began`, and take the place of `output`, Write and
    // CloseInput.
    std::function<llvm::Error(std::vector<UniqueFd> ends)> pipes;
  };

  // `run` is a whole id. `loop` must outlive the client.
  static llvm::Expected<std::unique_ptr<CallClient>> Start(EventLoop& loop, const std::string& run,
                                                           const CallRequest& request,
                                                           Listener listener);

  // Cancels the call if it has not ended.
  virtual ~CallClient() = default;

  // All of these may be called at any time, also before `began`. After `ended` they do nothing.

  // Queues any amount. To bound the queue, write no more until `drained` while `unwritten()` is
  // not 0. Input that the command never reads is dropped when the call ends.
  virtual void Write(std::string_view bytes) = 0;
  virtual size_t unwritten() const = 0;
  // Ends the input after what is queued. A terminal gets its end-of-file character.
  virtual void CloseInput() = 0;

  // Signals the command's process group, as a terminal would. SIGKILL goes to all of the call's
  // processes.
  virtual void Signal(int signal) = 0;
  virtual void Resize(calls::WindowSize size) = 0;
  // Kills all of the call's processes. `ended` follows, with the outcome kStopped.
  virtual void Cancel() = 0;
  // While paused, `output` is not called, and the command blocks once its pipes are full. `ended`
  // waits behind any output that is left.
  virtual void PauseOutput(bool paused) = 0;

  // Adds a line for each file to the journal of a built-in call. It waits until they are sent. It
  // may be called from `began` on, and also during and after `ended`.
  virtual void Journal(std::vector<Transfer> files) = 0;
};

// The id of the detached sandbox that `word` names: an id, the start of one, or "last".
llvm::Expected<std::string> FindDetached(const std::string& word);

// Like CallClient::Signal, for any call of the run that still has a process. It waits for the
// sandbox's answer.
llvm::Error SignalCall(const std::string& run, uint64_t call, int signal);

// Runs a command in the detached sandbox that `word` names, with this process's standard streams.
// An error means that the command's end is not known.
llvm::Expected<RunReport> Call(const std::string& word, CallRequest request);

}  // namespace cordon::enforcer
