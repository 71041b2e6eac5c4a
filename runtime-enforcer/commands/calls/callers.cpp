#include "runtime-enforcer/commands/calls/callers.h"

#include <poll.h>

#include <algorithm>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxCallers = 2 * calls::kMaxCalls;
constexpr std::chrono::seconds kLastReplyLimit{2};

}  // namespace

llvm::Error Callers::Listen(LiveRun& run, const std::string& store, Handler& handler) {
  run_ = &run;
  handler_ = &handler;
  CORDON_TRY(listener_.Open(CallsFolder(store), run.recorder().run_id()));
  run.Watch(listener_.fd(), POLLIN, [this] { return Accept(); });
  return llvm::Error::success();
}

Callers::Caller* Callers::Find(Id id) {
  const auto found = callers_.find(id);
  return found == callers_.end() ? nullptr : &found->second;
}

llvm::Error Callers::Accept() {
  ControlListener::Peer peer = listener_.Accept();
  if (!peer.socket) return llvm::Error::success();
  if (callers_.size() >= kMaxCallers) {
    // To make room, drop the oldest caller that has no call in progress.
    const auto idle = std::ranges::find_if(callers_, [](const auto& entry) {
      return entry.second.stage != caller::Stage::kCalling || entry.second.is_answered;
    });
    if (idle == callers_.end()) return llvm::Error::success();
    CORDON_TRY(Drop(idle->first));
  }
  const Id id = ++last_id_;
  Caller added{{std::move(peer.socket), calls::kMaxRequestBytes}};
  // The request is usually there already.
  return OnReady(id, callers_.emplace(id, std::move(added)).first->second);
}

void Callers::Await(Id id, Caller& caller) {
  const bool writing = caller.channel.queued() > 0 || caller.is_refused;
  const auto events =
      static_cast<short>((caller.is_refused ? 0 : POLLIN) | (writing ? POLLOUT : 0));
  if (run_ == nullptr || std::exchange(caller.watched, events) == events) return;
  run_->Watch(caller.channel.fd(), events, [this, id, &caller] { return OnReady(id, caller); });
}

// What a caller sent before it hung up is still read.
llvm::Error Callers::OnReady(Id id, Caller& caller) {
  RawChannel& channel = caller.channel;
  const bool was_behind = channel.queued() > 0;
  channel.Flush();
  if (was_behind && channel.queued() == 0) CORDON_TRY(handler_->OnAllSent(id));
  if (!caller.is_refused && channel.Fill()) {
    caller.is_proven = listener_.IsProof(channel.TakeDescriptors()) || caller.is_proven;
    if (!caller.is_proven) return Drop(id);
    CORDON_TRY(Read(id, caller));
  }
  if (channel.closed() || (caller.is_refused && channel.queued() == 0)) return Drop(id);
  Await(id, caller);
  return llvm::Error::success();
}

llvm::Error Callers::Read(Id id, Caller& caller) {
  while (!caller.is_refused) {
    std::optional<caller::Request> message = caller.channel.Next();
    if (!message && !caller.channel.garbled()) break;
    const auto accept = [](auto& /*each*/) { return llvm::Error::success(); };
    if (llvm::Error error = message ? caller::kFromCaller.Dispatch(caller.stage, *message, accept)
                                    : caller::kFromCaller.Violation()) {
      Refuse(id, llvm::toString(std::move(error)));
    } else {
      CORDON_TRY(handler_->OnRequest(id, *message));
    }
  }
  return llvm::Error::success();
}

size_t Callers::Unsent(Id id) const {
  const auto found = callers_.find(id);
  return found == callers_.end() ? 0 : found->second.channel.queued();
}

void Callers::Send(Id id, const caller::Reply& reply, std::span<const int> descriptors) {
  Caller* const caller = Find(id);
  if (caller == nullptr || caller->is_answered) return;
  // A queue that is not empty waits for the loop, so that OnAllSent follows.
  if (caller->channel.queued() > 0) return caller->channel.Queue(reply);
  caller->channel.SendWith(reply, descriptors);
  Await(id, *caller);
}

void Callers::Answer(Id id, const caller::Reply& reply) {
  Send(id, reply);
  if (Caller* const caller = Find(id)) caller->is_answered = true;
}

void Callers::Refuse(Id id, std::string reason) {
  Answer(id, control::Refused{std::move(reason)});
  if (Caller* const caller = Find(id)) {
    caller->is_refused = true;
    Await(id, *caller);
  }
}

llvm::Error Callers::Drop(Id id) {
  run_->Unwatch(callers_.at(id).channel.fd());
  callers_.erase(id);
  return handler_->OnGone(id);
}

void Callers::StopListening() {
  if (run_ == nullptr) return;
  listener_.Unlink();
  run_->Unwatch(listener_.fd());
  for (const auto& [id, caller] : callers_) run_->Unwatch(caller.channel.fd());
  run_ = nullptr;
}

void Callers::Dismiss(const std::string& reason) {
  using Clock = std::chrono::steady_clock;
  for (auto& [id, caller] : callers_) {
    if (caller.is_proven) Refuse(id, reason);
  }
  const Clock::time_point deadline = Clock::now() + kLastReplyLimit;
  for (auto& [id, caller] : callers_)
    caller.channel.Flush(std::chrono::ceil<RawChannel::Duration>(deadline - Clock::now()));
}

}  // namespace cordon::enforcer
