// The connections to a detached sandbox's socket, from their request until they hang up.
#pragma once

#include <map>
#include <span>
#include <string>

#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/control_socket.h"

namespace cordon::enforcer {

class Callers {
 public:
  using Id = uint64_t;  // Never 0, and never reused. What is sent to one that has gone is dropped.

  // Only the event loop calls these.
  class Handler {
   public:
    virtual llvm::Error OnRequest(Id caller, caller::Request& request) = 0;
    virtual llvm::Error OnAllSent(Id caller) = 0;
    virtual llvm::Error OnGone(Id caller) = 0;

   protected:
    ~Handler() = default;
  };

  llvm::Error Listen(LiveRun& run, const std::string& store, Handler& handler);

  size_t Unsent(Id id) const;
  // The descriptors can go only with a caller's first reply.
  void Send(Id id, const caller::Reply& reply, std::span<const int> descriptors = {});
  // Sends the last reply. The caller may go on sending until it hangs up.
  void Answer(Id id, const caller::Reply& reply);
  // Sends the last reply, and then hangs up.
  void Refuse(Id id, std::string reason);

  void StopListening();
  // After the run's end: refuses each caller that has had no answer, and sends the rest of what is
  // queued. It may block.
  void Dismiss(const std::string& reason);

 private:
  struct Caller {
    caller::MonitorEnd channel;
    caller::Stage stage = caller::Stage::kNew;
    short watched = 0;
    bool is_proven = false;
    bool is_answered = false;
    bool is_refused = false;
  };

  Caller* Find(Id id);
  llvm::Error Accept();
  void Await(Id id, Caller& caller);
  llvm::Error OnReady(Id id, Caller& caller);
  llvm::Error Read(Id id, Caller& caller);
  llvm::Error Drop(Id id);

  LiveRun* run_ = nullptr;
  Handler* handler_ = nullptr;
  ControlListener listener_;
  std::map<Id, Caller> callers_;
  Id last_id_ = 0;
};

}  // namespace cordon::enforcer
