#include "runtime-enforcer/services/alerts/sender.h"

#include <algorithm>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kSenderEnded = "its sender has ended";
// The process is idle when it gets a message, so it reads at once.
constexpr std::chrono::seconds kHandOverLimit{2};

// The process has read what a receiver sent, so its text is untrusted.
std::string Safe(const std::string& problem) {
  const bool plain = std::ranges::all_of(problem, [](char c) { return c >= ' ' && c <= '~'; });
  return plain ? problem : Printable(problem);
}

}  // namespace

llvm::Expected<Sink> ParseSink(const std::string& binding) {
  using Kind = Sink::Kind;
  llvm::StringRef rest = binding;
  if (rest == "stderr") return Sink{Kind::kStderr};
  if (rest == "syslog") return Sink{Kind::kSyslog, "/dev/log"};
  if (rest.consume_front("syslog:") && !rest.empty()) return Sink{Kind::kSyslog, rest.str()};
  if (rest.consume_front("command:") && !rest.trim().empty()) {
    return Sink{Kind::kCommand, rest.str()};
  }
  if ((rest.consume_front("https://") || rest.consume_front("http://")) && !rest.empty()) {
    return Sink{Kind::kWebhook, binding};
  }
  return MakeError(
      "it must be bound to stderr, syslog, syslog:SOCKET, command:SHELL or an http or https URL");
}

llvm::Expected<std::unique_ptr<Sender>> Sender::Start(const Sink& sink, const std::string& store) {
  constexpr int kNull = ChildOptions::kDevNull;
  CORDON_ASSIGN(HelperProgram program,
                StartHelper("sender", {.descriptors = {{0, kNull}, {1, kNull}},
                                       .close_others = true,
                                       .group = ChildOptions::Group::kOwnSession}));
  auto started = std::make_unique<Sender>(std::move(program));
  started->channel_.Send(sender::Start{sink, store});
  return started;
}

Sender::Sender(HelperProgram program)
    : process_(std::move(program.process)),
      channel_(std::move(program.socket), 2 * sender::kMaxProblemBytes) {}

llvm::Error Sender::AwaitReady() {
  const std::optional<sender::Answer> answer = channel_.Await(RawChannel::kForever);
  if (!answer) return MakeError(kSenderEnded);
  return answer->problem ? MakeError(Safe(*answer->problem)) : llvm::Error::success();
}

void Sender::Send(const SinkMessage& message, const std::string& series) {
  if (!series.empty()) {
    std::erase_if(queue_, [&](const Waiting& waiting) { return waiting.series == series; });
  }
  if (given_up_) {
    ++lost_;
  } else if (message.json.size() + message.text.size() > sender::kMaxMessageBytes) {
    Lose(1, "a message was larger than " + std::to_string(sender::kMaxMessageBytes) + " bytes");
  } else if (series.empty() && queue_.size() >= kMaxWaiting) {
    Lose(1, std::to_string(kMaxWaiting) + " others were waiting");
  } else {
    queue_.push_back({message, series});
    SendNext();
  }
}

void Sender::SendNext() {
  if (busy_ || queue_.empty()) return;
  busy_ = true;
  const bool sent = channel_.Send(queue_.front().message, kHandOverLimit);
  queue_.pop_front();
  if (!sent || channel_.queued() > 0) GiveUp(sent ? "its sender does not read" : kSenderEnded);
}

bool Sender::Receive() {
  channel_.Fill();
  const std::optional<sender::Answer> answer = channel_.Next();
  if (channel_.broken() || (answer && !busy_)) {
    if (!given_up_) GiveUp(kSenderEnded);
    return false;
  }
  if (!answer) return true;
  if (answer->problem) Lose(1, Safe(*answer->problem));
  busy_ = false;
  SendNext();
  return true;
}

void Sender::GiveUp(const std::string& reason) {
  Lose(queue_.size() + (busy_ ? 1 : 0), reason);
  queue_.clear();
  busy_ = false;
  given_up_ = true;
}

void Sender::Lose(uint64_t count, std::string reason) {
  lost_ += count;
  problem_ = std::move(reason);
}

}  // namespace cordon::enforcer
