// The connections to a detached sandbox's socket, from their request until their last reply is
// sent.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/control_socket.h"

namespace cordon::enforcer {

class Callers {
 public:
  // `changed` is called when a request has come, or the current caller has read, written or gone.
  llvm::Error Listen(LiveRun& run, const std::string& store, LiveRun::Callback changed);

  // Makes the caller that has waited longest the current caller.
  std::optional<CallRequest> TakeNext();

  // Whether the current caller has gone. Anything sent to it after that is dropped.
  bool HasGone() const { return current_ == nullptr; }
  size_t Unsent() const { return HasGone() ? 0 : current_->channel.queued(); }
  // `on_gone` is called once the caller has hung up, and so has finished with the `pipes`.
  void Begin(std::span<const int> pipes = {}, std::function<void()> on_gone = nullptr);
  void Send(calls::Output output);
  void Answer(const RunReport& report);
  // The current caller's next chunk of input. Nothing is read from it while `wanted` is false.
  std::optional<std::string> Input(bool wanted);

  void StopListening();
  // After the run's end: answers the current caller, and refuses the others. It may block.
  void Dismiss(const RunReport& report);

 private:
  struct Caller {
    using State = caller::Stage;

    caller::MonitorEnd channel;
    State state = State::kNew;
    bool proven = false;
    bool reading = true;
    CallRequest request;
    std::function<void()> on_gone;

    bool IsDone() const { return state == State::kAnswered && !on_gone; }
  };

  void Accept();
  void Await(Caller& caller);
  llvm::Error OnReady(Caller& caller);
  bool ReadRequest(Caller& caller);
  llvm::Error TakeRequest(Caller& caller, CallRequest& request);
  void Finish(Caller& caller, const caller::Reply& reply);
  void Drop(Caller& caller);

  LiveRun* run_ = nullptr;
  LiveRun::Callback changed_;
  ControlListener listener_;
  std::list<Caller> callers_;
  Caller* current_ = nullptr;
};

}  // namespace cordon::enforcer
