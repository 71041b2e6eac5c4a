#include "runtime-enforcer/commands/calls/call_client.h"

#include <algorithm>
#include <deque>

#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kAnswerLimit{10};
// A sandbox's queue of connections may be full for a moment.
constexpr milliseconds kRetryTime{5};
constexpr size_t kRunIdLength = 16;

bool IsWholeId(const std::string& word) {
  return word.size() == kRunIdLength &&
         word.find_first_not_of("0123456789abcdef") == std::string::npos;
}

llvm::Error NotRunning(const std::string& word) {
  return MakeError(
      "no detached sandbox is running as " + Quoted(word) +
      "; `cordon run --detach` starts one, and `cordon audit runs` says how one ended");
}

bool IsSignal(int number) { return number > 0 && number < NSIG; }

// It connects only when the loop next turns, so that the request and the input that is known by
// then go in one write.
class Client final : public CallClient {
 public:
  Client(EventLoop& loop, std::string run, CallRequest request, Listener listener)
      : loop_(loop),
        run_(std::move(run)),
        request_(std::move(request)),
        listener_(std::move(listener)) {
    request_.takes_pipes = listener_.pipes != nullptr;
    timer_ = loop_.After({}, [this] { return Connect(); });
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() override { Stop(); }

  void Write(std::string_view bytes) override {
    if (is_input_closed_ || has_ended_) return;
    unwritten_ += bytes.size();
    for (; !bytes.empty(); bytes.remove_prefix(input_.back().size()))
      input_.emplace_back(bytes.substr(0, calls::kChunkBytes));
    Advance();
  }

  size_t unwritten() const override { return unwritten_; }

  void CloseInput() override {
    if (std::exchange(is_input_closed_, true)) return;
    input_.emplace_back();
    Advance();
  }

  void Signal(int signal) override {
    if (IsSignal(signal)) Post(calls::Signal{0, static_cast<uint8_t>(signal)});
  }
  void Resize(calls::WindowSize size) override { Post(calls::Resize{0, size}); }
  void Cancel() override { Post(calls::Kill{}); }

  void PauseOutput(bool paused) override {
    if (std::exchange(is_paused_, paused) == paused || !channel_ || has_ended_) return;
    loop_.Cancel(timer_);
    if (!paused) timer_ = loop_.After({}, [this] { return Deliver(); });
    Advance();
  }

  void Journal(std::vector<Transfer> files) override {
    if (!channel_) return;
    channel_->Send(caller::Transfers{std::move(files)}, kAnswerLimit);
    Advance();
  }

 private:
  llvm::Error Connect() {
    llvm::Expected<LiveRuns> runs = LiveRuns::Unlisted(LiveRuns::Which::kDetached);
    if (!runs) return End(runs.takeError());
    UniqueFd socket = runs->Connect(run_);
    if (!socket && errno != EAGAIN) return End(NotRunning(run_));
    if (!socket) {
      if (++retries_ * kRetryTime > kAnswerLimit) return End(runs->Unanswered(run_));
      timer_ = loop_.After(kRetryTime, [this] { return Connect(); });
      return llvm::Error::success();
    }
    channel_.emplace(std::move(socket), control::kMaxMessageBytes);
    request_.has_input = input_.empty() || !input_.front().empty();
    if (!request_.has_input) input_.clear();
    channel_->Queue(control::Hello{});
    channel_->SendWith(std::move(request_), std::array{runs->proof()});
    for (const caller::Request& each : std::exchange(early_, {})) channel_->Queue(each);
    Advance();
    return llvm::Error::success();
  }

  void Post(caller::Request request) {
    if (has_ended_) return;
    channel_ ? channel_->Queue(request) : early_.push_back(std::move(request));
    Advance();
  }

  // Sends what the window allows, and has the loop wait for what comes next.
  void Advance() {
    if (!channel_ || has_ended_) return;
    while (!input_.empty() && (input_.front().empty() || in_flight_.size() < calls::kWindow)) {
      if (!input_.front().empty()) in_flight_.push_back(input_.front().size());
      channel_->Queue(calls::Input{0, std::move(input_.front())});
      input_.pop_front();
    }
    channel_->Flush();
    const auto events =
        static_cast<short>((is_paused_ ? 0 : POLLIN) | (channel_->queued() > 0 ? POLLOUT : 0));
    if (std::exchange(watched_, events) == events) return;
    if (events == 0) return loop_.Unwatch(channel_->fd());
    loop_.Watch(channel_->fd(), events, [this] {
      if (!is_paused_) channel_->Fill();
      return Deliver();
    });
  }

  llvm::Error Deliver() {
    while (!is_paused_) {
      std::optional<caller::Reply> reply = channel_->Next();
      if (!reply) break;
      if (auto* const report = std::get_if<RunReport>(&*reply)) return End(std::move(*report));
      if (const auto* const refused = std::get_if<control::Refused>(&*reply))
        return End(MakeError(refused->reason));
      CORDON_TRY(Take(*reply));
    }
    if (!is_paused_ && channel_->broken()) {
      llvm::Expected<LiveRuns> runs = LiveRuns::Unlisted(LiveRuns::Which::kDetached);
      return End(runs ? runs->HungUp(run_, *channel_, "ended without an answer to this call")
                      : runs.takeError());
    }
    Advance();
    return llvm::Error::success();
  }

  llvm::Error Take(const caller::Reply& reply) {
    if (const auto* const began = std::get_if<caller::Began>(&reply)) {
      if (std::vector<UniqueFd> ends = channel_->TakeDescriptors();
          listener_.pipes && !ends.empty())
        CORDON_TRY(listener_.pipes(std::move(ends)));
      if (listener_.began) return listener_.began(began->call);
    } else if (const auto* const output = std::get_if<calls::Output>(&reply)) {
      if (listener_.output) return listener_.output(output->stream, output->bytes);
    } else if (std::holds_alternative<calls::Taken>(reply) && !in_flight_.empty()) {
      unwritten_ -= in_flight_.front();
      in_flight_.pop_front();
      if (unwritten_ == 0 && listener_.drained) return listener_.drained();
    }
    return llvm::Error::success();
  }

  void Stop() {
    loop_.Cancel(timer_);
    if (std::exchange(watched_, 0) != 0) loop_.Unwatch(channel_->fd());
  }

  // The listener may destroy this client.
  llvm::Error End(llvm::Expected<RunReport> report) {
    Stop();
    has_ended_ = true;
    input_.clear();
    unwritten_ = 0;
    const auto ended = std::move(listener_.ended);
    if (ended) return ended(std::move(report));
    llvm::consumeError(report.takeError());
    return llvm::Error::success();
  }

  EventLoop& loop_;
  std::string run_;
  CallRequest request_;
  Listener listener_;
  EventLoop::Timer timer_;
  int retries_ = 0;
  std::optional<caller::CallerEnd> channel_;
  std::vector<caller::Request> early_;  // What came before the connection.
  std::deque<std::string> input_;       // An empty chunk is the end.
  std::deque<size_t> in_flight_;        // The sizes of the chunks that have had no Taken.
  size_t unwritten_ = 0;
  short watched_ = 0;
  bool is_input_closed_ = false;
  bool is_paused_ = false;
  bool has_ended_ = false;
};

}  // namespace

llvm::Expected<std::unique_ptr<CallClient>> CallClient::Start(EventLoop& loop,
                                                              const std::string& run,
                                                              const CallRequest& request,
                                                              Listener listener) {
  CORDON_TRY(request.Check());
  return std::make_unique<Client>(loop, run, request, std::move(listener));
}

llvm::Expected<std::string> FindDetached(const std::string& word) {
  if (IsWholeId(word)) {
    CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Unlisted(LiveRuns::Which::kDetached));
    if (runs.IsRunning(word) || errno == EAGAIN) return word;
    return NotRunning(word);
  }
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find(LiveRuns::Which::kDetached));
  llvm::Expected<std::string> run = runs.Choose(word);
  const bool is_ambiguous =
      !word.empty() &&
      std::ranges::any_of(runs.ids(), [&](const std::string& id) { return id.starts_with(word); });
  if (run || is_ambiguous) return run;
  llvm::consumeError(run.takeError());
  return NotRunning(word);
}

llvm::Error SignalCall(const std::string& run, uint64_t call, int signal) {
  if (!IsSignal(signal)) return MakeError("there is no signal " + std::to_string(signal));
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Unlisted(LiveRuns::Which::kDetached));
  const calls::Signal request{static_cast<int64_t>(call), static_cast<uint8_t>(signal)};
  CORDON_ASSIGN(auto channel, runs.Open<caller::CallerEnd>(run, request));
  const std::optional<caller::Reply> reply = channel.Await(kAnswerLimit);
  if (!reply)
    return channel.broken() ? runs.HungUp(run, channel, "has ended") : runs.Unanswered(run);
  const auto* const refused = std::get_if<control::Refused>(&*reply);
  return refused != nullptr ? MakeError(refused->reason) : llvm::Error::success();
}

}  // namespace cordon::enforcer
