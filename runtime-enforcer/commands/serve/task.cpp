#include "runtime-enforcer/commands/serve/task.h"

#include <algorithm>

namespace cordon::enforcer::serve {
namespace {

constexpr uint64_t kWindowBytes = 1 << 20;
constexpr uint64_t kLeftOverBytes = 16 << 20;  // More than a call's pipes and queues hold.
constexpr size_t kMaxWaitingInputBytes = 32 << 20;

}  // namespace

Task::Task(Reply reply, ServedSandbox::Pointer sandbox, const OutputChoice& output)
    : reply_(reply),
      sandbox_(std::move(sandbox)),
      streams_(output.streams),
      collected_{StreamExcerpt(output.head_bytes, output.tail_bytes),
                 StreamExcerpt(output.head_bytes, output.tail_bytes)},
      window_(kWindowBytes) {}

void Task::Input(const op::Input& input, Reply reply) {
  if (abandoned_) return reply.Fail(*abandoned_);
  if (!takes_input_) return reply.Fail({Code::kBadRequest, "that request's input is closed"});
  if (unwritten() + input.bytes.size() > kMaxWaitingInputBytes) {
    const Failure failure{Code::kLimit,
                          "more than 32 MiB of input was waiting; wait for each `input`'s reply"};
    reply.Fail(failure);
    return Abandon(failure);
  }
  if (!input.bytes.empty()) Write(input.bytes);
  takes_input_ = !input.end;
  if (input.end) CloseInput();
  if (unwritten() == 0 || input.end) {
    reply.Succeed();
  } else if (reply.id() != 0) {
    waiting_inputs_.push_back(reply);
  }
}

void Task::OnDrained() {
  for (const Reply& input : std::exchange(waiting_inputs_, {})) input.Succeed();
}

void Task::OnOutput(Stream stream, std::string_view bytes) {
  if (abandoned_ || bytes.empty()) return;
  if (!streams_) return collected_.at(IndexOf(stream)).Append(bytes);
  Members event;
  event.json().String("stream", stream == Stream::kErrors ? "stderr" : "stdout");
  reply_.Event("output", std::move(event), std::string(bytes));
  unacknowledged_ += bytes.size();
  Throttle();
}

void Task::Ack(uint64_t count) {
  unacknowledged_ -= std::min(count, unacknowledged_);
  Throttle();
}

void Task::WidenWindow() {
  window_ += kLeftOverBytes;
  Throttle();
}

void Task::Throttle() {
  const bool is_full = unacknowledged_ >= window_ && !abandoned_;
  if (std::exchange(paused_, is_full) != is_full) PauseOutput(is_full);
}

void Task::Abandon(Failure failure) {
  if (abandoned_) return;
  abandoned_ = std::move(failure);
  Throttle();
  Abort();
}

llvm::Error Task::Signal(int /*number*/) {
  return Refusal(Code::kBadRequest, "only a `run` takes signals");
}

llvm::Error Task::Resize(calls::WindowSize /*size*/) {
  return Refusal(Code::kBadRequest, "that request has no terminal");
}

void Task::Succeed(const Members& result, std::string payload) {
  if (abandoned_) return Fail(*abandoned_);
  OnDrained();
  reply_.Succeed(result, std::move(payload));
}

void Task::SucceedWithOutput(Members result) {
  std::string payload;
  for (const auto& [name, index] : {std::pair{std::string("stdout"), 0}, {"stderr", 1}}) {
    const StreamExcerpt& kept = collected_.at(index);
    payload.append(kept.head()).append(kept.tail());
    result.json()
        .Number(name + "_bytes", std::ssize(kept.head()) + std::ssize(kept.tail()))
        .Number(name + "_omitted", static_cast<int64_t>(kept.omitted() + lost_.at(index)));
  }
  Succeed(result, std::move(payload));
}

void Task::Fail(const Failure& failure) {
  OnDrained();
  reply_.Fail(abandoned_.value_or(failure));
}

void Task::BreakOff(llvm::Error error) {
  sandbox_->Explain(std::move(error), [this](const Failure& failure) { Fail(failure); });
}

}  // namespace cordon::enforcer::serve
