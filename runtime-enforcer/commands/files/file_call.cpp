#include "runtime-enforcer/commands/files/file_call.h"

#include <cerrno>

#include <llvm/ADT/ArrayRef.h>

#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/files/copy_exchanges.h"
#include "runtime-enforcer/commands/files/exchange.h"
#include "runtime-enforcer/commands/files/lent_pipes.h"
#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

constexpr size_t kMaxTransfersInMessage = 256;

// The call's command, which only the journal reads: the operation's name, and then its paths.
std::vector<std::string> CommandOf(const Operation& operation) {
  static constexpr std::array<const char*, std::variant_size_v<Operation>> kNames = {
      "read", "write", "edit", "list", "stat", "mkdir", "remove", "rename", "copy-in"};
  std::vector<std::string> words = {
      kNames.at(operation.index()),
      std::visit([](const auto& each) { return each.path; }, operation)};
  if (const auto* const rename = std::get_if<Rename>(&operation)) words.push_back(rename->to);
  if (const auto* const copy = std::get_if<Copy>(&operation)) {
    const bool is_inward = copy->direction == Copy::Direction::kIn;
    if (!is_inward) words.front() = "copy-out";
    words.insert(is_inward ? words.begin() + 1 : words.end(), copy->host_path);
  }
  return words;
}

llvm::Error CheckPath(const std::string& path) {
  if (path.empty()) return SysError("use the path", path, ENOENT);
  if (path.size() > kMaxPathBytes)
    return SysError("use the path", path.substr(0, 64), ENAMETOOLONG);
  if (path.find('\0') == std::string::npos) return llvm::Error::success();
  return MakeError("the path " + Quoted(path) + " has a NUL character in it");
}

class Driver final : public FileCall {
 public:
  Driver(EventLoop& loop, std::unique_ptr<Exchange> exchange, Listener listener)
      : loop_(loop), exchange_(std::move(exchange)), listener_(std::move(listener)) {}

  ~Driver() override {
    if (wake_) loop_.Cancel(*wake_);
    exchange_->Stop(ECANCELED, "");
    JournalTransfers();
  }

  llvm::Error Begin(const std::string& run, const CallRequest& request) {
    CallClient::Listener listener;
    // Nothing is sent before this, because only from then on can it be journalled.
    listener.began = [this](uint64_t /*call*/) {
      has_begun_ = true;
      PauseOutput(is_paused_);
      return Advance();
    };
    listener.output = [this](CallClient::Stream stream, std::string_view bytes) {
      return stream == CallClient::Stream::kOutput ? OnOutput(bytes) : llvm::Error::success();
    };
    listener.drained = [this] { return Advance(); };
    listener.ended = [this](llvm::Expected<RunReport> report) { return OnEnd(std::move(report)); };
    listener.pipes = [this](std::vector<UniqueFd> ends) {
      pipes_.emplace(
          loop_, std::move(ends), [this](std::string_view bytes) { return OnOutput(bytes); },
          [this] { return Advance(); });
      return llvm::Error::success();
    };
    CORDON_ASSIGN(client_, CallClient::Start(loop_, run, request, std::move(listener)));
    return llvm::Error::success();
  }

  void Write(std::string_view bytes) override {
    exchange_->Append(bytes);
    owes_drained_ = true;
    Wake();
  }
  size_t unwritten() const override { return exchange_->unsent() + queued(); }
  void CloseInput() override {
    exchange_->EndContent();
    Wake();
  }
  void PauseOutput(bool paused) override {
    is_paused_ = paused;
    if (has_begun_) pipes_ ? pipes_->PauseOutput(paused) : client_->PauseOutput(paused);
  }
  void Cancel() override {
    exchange_->Stop(ECANCELED, "the operation was cancelled");
    PauseOutput(false);
    has_ended_input_ = false;
    is_cancelled_ = true;
    Wake();
  }

 private:
  using State = Exchange::State;

  size_t queued() const { return pipes_ ? pipes_->unwritten() : client_->unwritten(); }

  void Wake() {
    if (wake_ || has_ended_) return;
    wake_ = loop_.After({}, [this] {
      wake_.reset();
      return Advance();
    });
  }

  llvm::Error Advance() {
    if (has_ended_ || (!has_begun_ && !is_cancelled_)) return llvm::Error::success();
    const bool has_more =
        exchange_->state() == State::kGoing && queued() == 0 && exchange_->Produce();
    JournalTransfers();
    std::string& outgoing = exchange_->outgoing();
    const bool must_kill = exchange_->state() == State::kStopped || is_cancelled_;
    if (!outgoing.empty() && !must_kill)
      pipes_ ? pipes_->Write(outgoing) : client_->Write(outgoing);
    outgoing.clear();
    if (exchange_->state() != State::kGoing && !std::exchange(has_ended_input_, true)) {
      if (must_kill) {
        client_->Cancel();
      } else {
        pipes_ ? pipes_->CloseInput() : client_->CloseInput();
      }
    }
    if (has_more && queued() == 0) Wake();
    if (unwritten() > 0 || !std::exchange(owes_drained_, false) || !listener_.drained)
      return llvm::Error::success();
    return listener_.drained();
  }

  llvm::Error OnOutput(std::string_view bytes) {
    exchange_->Receive(bytes);
    if (std::string& content = exchange_->result().content; listener_.content && !content.empty())
      CORDON_TRY(listener_.content(std::exchange(content, {})));
    return Advance();
  }

  llvm::Error OnEnd(llvm::Expected<RunReport> report) {
    has_ended_ = true;
    llvm::Error unread = pipes_ ? pipes_->Drain() : llvm::Error::success();
    pipes_.reset();
    if (wake_) loop_.Cancel(*std::exchange(wake_, {}));
    const audit::Outcome outcome = report ? report->outcome : audit::Outcome();
    exchange_->Stop(outcome.kind == audit::OutcomeKind::kTimeLimit ? ETIMEDOUT : ECANCELED,
                    "the operation did not finish: " +
                        (outcome.message.empty()
                             ? "its process ended with status " + std::to_string(outcome.status)
                             : outcome.message));
    JournalTransfers();
    const auto ended = std::move(listener_.ended);
    if (!report) return llvm::joinErrors(std::move(unread), ended(report.takeError()));
    Result result = std::move(exchange_->result());
    result.report = std::move(*report);
    return llvm::joinErrors(std::move(unread), ended(std::move(result)));
  }

  void JournalTransfers() {
    const std::vector<Transfer> transfers = exchange_->TakeTransfers();
    for (llvm::ArrayRef<Transfer> rest = transfers; has_begun_ && !rest.empty();) {
      const llvm::ArrayRef<Transfer> batch = rest.take_front(kMaxTransfersInMessage);
      client_->Journal(batch.vec());
      rest = rest.drop_front(batch.size());
    }
  }

  EventLoop& loop_;
  std::unique_ptr<Exchange> exchange_;
  Listener listener_;
  std::unique_ptr<CallClient> client_;
  std::optional<LentPipes> pipes_;
  std::optional<EventLoop::Timer> wake_;
  bool is_paused_ = false;
  bool has_begun_ = false;
  bool is_cancelled_ = false;
  bool has_ended_input_ = false;
  bool has_ended_ = false;
  bool owes_drained_ = false;
};

llvm::Expected<std::unique_ptr<Exchange>> MakeExchange(const std::string& run,
                                                       Operation operation) {
  const auto* const copy = std::get_if<Copy>(&operation);
  if (copy == nullptr) return MakeFileExchange(std::move(operation));
  CORDON_ASSIGN(const SandboxView view, SandboxView::OfRun(run));
  return MakeCopyExchange(*copy, view);
}

}  // namespace

llvm::Expected<std::unique_ptr<FileCall>> FileCall::Start(EventLoop& loop, const std::string& run,
                                                          Operation operation, Listener listener,
                                                          const CallOptions& options) {
  const CallRequest request{.command = CommandOf(operation),
                            .labels = options.labels,
                            .time_limit = options.time_limit,
                            .is_builtin = true};
  for (const std::string& word : request.command) CORDON_TRY(CheckPath(word));
  CORDON_ASSIGN(std::unique_ptr<Exchange> exchange, MakeExchange(run, std::move(operation)));
  auto driver = std::make_unique<Driver>(loop, std::move(exchange), std::move(listener));
  CORDON_TRY(driver->Begin(run, request));
  return driver;
}

RunReport ReportOf(const Result& result) {
  RunReport report = result.report;
  if (result.error != ECANCELED && result.error != ETIMEDOUT)
    report.outcome = {audit::OutcomeKind::kExited, 0};
  if (result.error != 0 && report.outcome.status == 0) report.outcome.status = 1;
  report.outcome.message = result.message;
  return report;
}

}  // namespace cordon::enforcer::files
