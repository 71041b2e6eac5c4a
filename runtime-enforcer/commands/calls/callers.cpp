#include "runtime-enforcer/commands/calls/callers.h"

#include <poll.h>

#include <algorithm>

#include "runtime-enforcer/protocols/call_frames.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxWaiting = 64;
constexpr size_t kMaxCallers = 2 * kMaxWaiting;
constexpr size_t kMaxRequestBytes = 8 * kMaxCommandBytes;  // Each word has a length before it.
constexpr std::chrono::seconds kLastReplyLimit{2};

bool HasHungUp(int socket) {
  pollfd wait{socket, POLLRDHUP};
  return ::poll(&wait, 1, 0) > 0;
}

Fields Reply(const RunReport& report) {
  Fields reply = {"report"};
  report.AppendTo(reply);
  return reply;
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
    // Those who say nothing make room first, and then those who do not read.
    auto idle = std::ranges::find(callers_, Caller::State::kNew, &Caller::state);
    if (idle == callers_.end())
      idle = std::ranges::find(callers_, Caller::State::kAnswered, &Caller::state);
    Drop(*idle);
  }
  Await(callers_.emplace_back(Caller{Wire(std::move(peer.socket), kMaxRequestBytes)}));
}

void Callers::Await(Caller& caller) {
  if (run_ == nullptr) return;
  const bool writing = caller.wire.queued() > 0 || caller.state == Caller::State::kAnswered;
  const int events = POLLRDHUP | (caller.reading ? POLLIN : 0) | (writing ? POLLOUT : 0);
  run_->Watch(caller.wire.fd(), static_cast<short>(events),
              [this, &caller] { return OnReady(caller); });
}

llvm::Error Callers::OnReady(Caller& caller) {
  Wire& wire = caller.wire;
  bool open = wire.Flush() && !HasHungUp(wire.fd()) && (!caller.reading || wire.Fill());
  if (open && caller.state == Caller::State::kNew) open = ReadRequest(caller);
  if (!open || (caller.state == Caller::State::kAnswered && wire.queued() == 0)) {
    Drop(caller);
  } else {
    Await(caller);
  }
  return changed_();
}

bool Callers::ReadRequest(Caller& caller) {
  caller.proven = listener_.IsProof(caller.wire.TakeDescriptors()) || caller.proven;
  if (!caller.proven) return false;
  const std::optional<Fields> request = caller.wire.Next();
  if (!request) return !caller.wire.broken();
  FieldReader reader(*request);
  const bool known = reader.Text() == kControlVersion && reader.Text() == "exec";
  reader.Text();  // The user's name.
  caller.request = CallRequest::Read(reader);
  std::string problem = llvm::toString(caller.request.Check());
  if (!known || !reader.done()) problem = "another version of Cordon started this run";
  if (std::cmp_greater_equal(std::ranges::count(callers_, Caller::State::kWaiting, &Caller::state),
                             kMaxWaiting)) {
    problem = std::to_string(kMaxWaiting) + " calls are waiting for this sandbox already";
  }
  caller.state = Caller::State::kWaiting;
  caller.reading = false;
  if (!problem.empty()) Finish(caller, {"error", problem});
  return true;
}

std::optional<CallRequest> Callers::TakeNext() {
  const auto next = std::ranges::find(callers_, Caller::State::kWaiting, &Caller::state);
  if (next == callers_.end()) return std::nullopt;
  current_ = &*next;
  current_->state = Caller::State::kCurrent;
  return std::move(current_->request);
}

void Callers::Send(const std::string& stream, const std::string& bytes) {
  if (HasGone() || bytes.empty()) return;
  current_->wire.Queue({stream, bytes});
  current_->wire.Flush();
  Await(*current_);
}

std::optional<std::string> Callers::Input(bool wanted) {
  if (HasGone()) return std::nullopt;
  std::optional<Fields> message = wanted ? current_->wire.Next() : std::nullopt;
  if (!message && !current_->wire.broken()) {
    current_->reading = wanted;
    Await(*current_);
    return std::nullopt;
  }
  if (message && message->size() == 2 && message->front() == "input" &&
      message->back().size() <= kChunkBytes) {
    return std::move(message->back());
  }
  Drop(*current_);
  return std::nullopt;
}

void Callers::Answer(const RunReport& report) {
  if (!HasGone()) Finish(*std::exchange(current_, nullptr), Reply(report));
}

void Callers::Finish(Caller& caller, const Fields& reply) {
  caller.state = Caller::State::kAnswered;
  caller.reading = false;
  caller.wire.Queue(reply);
  caller.wire.Flush();
  Await(caller);
}

void Callers::Drop(Caller& caller) {
  if (&caller == current_) current_ = nullptr;
  run_->Unwatch(caller.wire.fd());
  callers_.remove_if([&](const Caller& each) { return &each == &caller; });
}

void Callers::StopListening() {
  if (run_ == nullptr) return;
  listener_.Unlink();
  run_->Unwatch(listener_.fd());
  for (const Caller& caller : callers_) run_->Unwatch(caller.wire.fd());
  run_ = nullptr;
}

void Callers::Dismiss(const RunReport& report) {
  const std::string& cause = report.outcome.message;
  const Fields refusal = {"error", "run " + report.run + " ended before this call began" +
                                       (cause.empty() ? "" : ": " + cause)};
  for (Caller& caller : callers_) {
    if (caller.state != Caller::State::kAnswered && caller.proven)
      caller.wire.Queue(&caller == current_ ? Reply(report) : refusal);
    caller.wire.Flush(kLastReplyLimit);
  }
}

}  // namespace cordon::enforcer
