#include "runtime-enforcer/commands/calls/callers.h"

#include <poll.h>

#include <algorithm>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxWaiting = 64;
constexpr size_t kMaxCallers = 2 * kMaxWaiting;
constexpr std::chrono::seconds kLastReplyLimit{2};

bool HasHungUp(int socket) {
  pollfd wait{socket, POLLRDHUP};
  return ::poll(&wait, 1, 0) > 0;
}

}  // namespace

llvm::Error Callers::Listen(LiveRun& run, const std::string& store, LiveRun::Callback changed) {
  run_ = &run;
  changed_ = std::move(changed);
  CORDON_TRY(listener_.Open(CallsFolder(store), run.recorder().run_id()));
  run.Watch(listener_.fd(), POLLIN, [this] {
    Accept();
    return llvm::Error::success();
  });
  return llvm::Error::success();
}

void Callers::Accept() {
  ControlListener::Peer peer = listener_.Accept();
  if (!peer.socket) return;
  if (callers_.size() >= kMaxCallers) {
    // To make room, drop callers that have sent nothing first, and then those that do not read.
    auto idle = std::ranges::find_if(
        callers_, [](const Caller& each) { return each.state < Caller::State::kWaiting; });
    if (idle == callers_.end())
      idle = std::ranges::find(callers_, Caller::State::kAnswered, &Caller::state);
    Drop(*idle);
  }
  Await(callers_.emplace_back(Caller{{std::move(peer.socket), calls::kMaxRequestBytes}}));
}

void Callers::Await(Caller& caller) {
  if (run_ == nullptr) return;
  const bool writing = caller.channel.queued() > 0 || caller.IsDone();
  const int events = POLLRDHUP | (caller.reading ? POLLIN : 0) | (writing ? POLLOUT : 0);
  run_->Watch(caller.channel.fd(), static_cast<short>(events),
              [this, &caller] { return OnReady(caller); });
}

llvm::Error Callers::OnReady(Caller& caller) {
  RawChannel& channel = caller.channel;
  bool open = channel.Flush() && !HasHungUp(channel.fd());
  if (open && caller.reading) open = channel.Fill() || !channel.closed();
  if (open && caller.state < Caller::State::kWaiting) open = ReadRequest(caller);
  if (!open || (caller.IsDone() && channel.queued() == 0)) {
    Drop(caller);
  } else {
    Await(caller);
  }
  return changed_();
}

bool Callers::ReadRequest(Caller& caller) {
  caller.proven = listener_.IsProof(caller.channel.TakeDescriptors()) || caller.proven;
  if (!caller.proven) return false;
  const auto take = [&]<typename T>(T& message) -> llvm::Error {
    if constexpr (std::is_same_v<T, CallRequest>) return TakeRequest(caller, message);
    return llvm::Error::success();
  };
  while (caller.state < Caller::State::kWaiting) {
    std::optional<caller::Request> message = caller.channel.Next();
    if (!message && !caller.channel.garbled()) break;
    if (llvm::Error error = message ? caller::kFromCaller.Dispatch(caller.state, *message, take)
                                    : caller::kFromCaller.Violation()) {
      Finish(caller, control::Refused{llvm::toString(std::move(error))});
    }
  }
  return true;
}

llvm::Error Callers::TakeRequest(Caller& caller, CallRequest& request) {
  const size_t waiting = std::ranges::count(callers_, Caller::State::kWaiting, &Caller::state);
  if (waiting > kMaxWaiting)
    return MakeError(std::to_string(kMaxWaiting) + " calls are waiting for this sandbox already");
  caller.request = std::move(request);
  caller.reading = false;
  return caller.request.Check();
}

std::optional<CallRequest> Callers::TakeNext() {
  const auto next = std::ranges::find(callers_, Caller::State::kWaiting, &Caller::state);
  if (next == callers_.end()) return std::nullopt;
  current_ = &*next;
  current_->state = Caller::State::kCurrent;
  return std::move(current_->request);
}

void Callers::Begin(std::span<const int> pipes, std::function<void()> on_gone) {
  if (HasGone()) return on_gone ? on_gone() : void();
  current_->on_gone = std::move(on_gone);
  current_->channel.SendWith(caller::Began{}, pipes);
  Await(*current_);
}

void Callers::Send(calls::Output output) {
  if (HasGone() || output.bytes.empty()) return;
  current_->channel.Send(std::move(output));
  Await(*current_);
}

std::optional<std::string> Callers::Input(bool wanted) {
  if (HasGone()) return std::nullopt;
  std::optional<caller::Request> message = wanted ? current_->channel.Next() : std::nullopt;
  if (!message && !current_->channel.broken()) {
    current_->reading = wanted;
    Await(*current_);
    return std::nullopt;
  }
  if (message && caller::kFromCaller.Accepts(current_->state, *message))
    return std::move(std::get<calls::Input>(*message).bytes);
  Drop(*current_);
  return std::nullopt;
}

void Callers::Answer(const RunReport& report) {
  if (!HasGone()) Finish(*std::exchange(current_, nullptr), report);
}

void Callers::Finish(Caller& caller, const caller::Reply& reply) {
  caller.state = Caller::State::kAnswered;
  caller.reading = false;
  caller.channel.Send(reply);
  Await(caller);
}

void Callers::Drop(Caller& caller) {
  if (&caller == current_) current_ = nullptr;
  if (caller.on_gone) caller.on_gone();
  run_->Unwatch(caller.channel.fd());
  callers_.remove_if([&](const Caller& each) { return &each == &caller; });
}

void Callers::StopListening() {
  if (run_ == nullptr) return;
  listener_.Unlink();
  run_->Unwatch(listener_.fd());
  for (const Caller& caller : callers_) run_->Unwatch(caller.channel.fd());
  run_ = nullptr;
}

void Callers::Dismiss(const RunReport& report) {
  const std::string& cause = report.outcome.message;
  const caller::Reply refusal = control::Refused{
      "run " + report.run + " ended before this call began" + (cause.empty() ? "" : ": " + cause)};
  for (Caller& caller : callers_) {
    if (caller.state != Caller::State::kAnswered && caller.proven)
      caller.channel.Queue(&caller == current_ ? caller::Reply(report) : refusal);
    caller.channel.Flush(kLastReplyLimit);
  }
}

}  // namespace cordon::enforcer
