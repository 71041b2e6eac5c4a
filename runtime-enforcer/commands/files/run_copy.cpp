#include "runtime-enforcer/commands/files/run_copy.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <csignal>

#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/os/descriptor_names.h"
#include "runtime-enforcer/protocols/files/file_protocol.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

constexpr unsigned kSecondsToCancel = 3;

volatile std::sig_atomic_t caught_signal = 0;
int signal_event = -1;

// A handler and not a signalfd, so that a signal also interrupts a wait for an archive's bytes.
void CatchSignal(int signal) {
  caught_signal = signal;
  ::eventfd_write(signal_event, 1);
  ::alarm(kSecondsToCancel);  // In case the reader of our output, or the sandbox, has stalled.
}

Result FailedOnHost(llvm::Error error) {
  Result result;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase& info) {
    result.error = info.convertToErrorCode().value();
    result.message = info.message();
  });
  return result;
}

class BlockingCopy {
 public:
  explicit BlockingCopy(const Copy& copy) : copy_(copy), stream_(DescriptorNamed(copy.host_path)) {}

  llvm::Expected<Result> Run(const std::string& run, const CallOptions& options) {
    FileCall::Listener listener{.content = [this](std::string_view bytes) { return Show(bytes); },
                                .drained = [this] { return AwaitInput(); },
                                .ended =
                                    [this](llvm::Expected<Result> result) {
                                      result_.emplace(std::move(result));
                                      return llvm::Error::success();
                                    }};
    auto call = FileCall::Start(loop_, run, ChooseOperation(), std::move(listener), options);
    if (!call) return FailedOnHost(call.takeError());
    call_ = std::move(*call);
    if (stream_ && copy_.direction == Copy::Direction::kIn) CORDON_TRY(AwaitInput());
    loop_.Watch(signal_event, POLLIN, [this] {
      loop_.Unwatch(signal_event);
      call_->Cancel();
      return llvm::Error::success();
    });
    while (!result_) CORDON_TRY(loop_.RunOnce());
    if (*result_ && stream_failure_) {
      stream_failure_->report = std::move((*result_)->report);
      return std::move(*stream_failure_);
    }
    return std::move(*result_);
  }

 private:
  Operation ChooseOperation() const {
    if (stream_ && copy_.direction == Copy::Direction::kIn)
      return Write{.path = copy_.path, .has_more = true, .makes_parents = copy_.is_exact};
    if (stream_ || (copy_.host_path == "/dev/null" && copy_.direction == Copy::Direction::kOut))
      return Read{.path = copy_.path, .max_bytes = copy_.max_bytes};
    if (copy_.host_path == "/dev/null") return Write{.path = copy_.path};
    return copy_;
  }

  llvm::Error CancelAt(llvm::Error error) {
    if (!error) return llvm::Error::success();
    stream_failure_ = FailedOnHost(std::move(error));
    call_->Cancel();
    return llvm::Error::success();
  }

  llvm::Error Show(std::string_view bytes) {
    if (!stream_) return llvm::Error::success();
    // A terminal would obey the file's escape sequences.
    if (::isatty(*stream_) != 0)
      return CancelAt(
          MakeError("a sandbox's file is not for a terminal; use `cordon exec` and cat"));
    return CancelAt(WriteToCaller(*stream_, bytes, copy_.host_path));
  }

  llvm::Error AwaitInput() {
    loop_.Watch(stream_.value_or(-1), POLLIN, [this] { return CancelAt(PassInput(*stream_)); });
    return llvm::Error::success();
  }

  llvm::Error PassInput(int source) {
    std::string bytes(kDataBytes, '\0');
    const ssize_t size = ::read(source, bytes.data(), bytes.size());
    const int error = errno;
    if (size < 0 && (error == EAGAIN || error == EINTR)) return llvm::Error::success();
    loop_.Unwatch(source);
    if (size < 0) return SysError("read", copy_.host_path, error);
    passed_ += size;
    if (passed_ > copy_.max_bytes)
      return MakeError("the copy was ended at its limit of " + SizeText(copy_.max_bytes));
    if (size > 0) call_->Write(std::string_view(bytes).substr(0, size));
    if (size == 0) call_->CloseInput();
    return llvm::Error::success();
  }

  const Copy& copy_;
  std::optional<int> stream_;
  uint64_t passed_ = 0;
  EventLoop loop_;
  std::unique_ptr<FileCall> call_;
  std::optional<Result> stream_failure_;
  std::optional<llvm::Expected<Result>> result_;
};

}  // namespace

llvm::Expected<Result> RunCopy(const std::string& run, const Copy& copy,
                               const CallOptions& options) {
  CORDON_TRY(CheckStandardStreams());
  // Before this process opens anything that could take the number.
  if (const auto stream = DescriptorNamed(copy.host_path); stream && ::fcntl(*stream, F_GETFD) < 0)
    return FailedOnHost(SysError("use", copy.host_path));
  const UniqueFd event(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) return SysError("create", "an eventfd");
  signal_event = event.get();
  for (const int signal : {SIGPIPE, SIGXFSZ}) ::signal(signal, SIG_IGN);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = CatchSignal;
    action.sa_flags = SA_RESETHAND;
    ::sigaction(signal, &action, nullptr);
  }
  llvm::Expected<Result> result = BlockingCopy(copy).Run(run, options);
  if (caught_signal != 0) ::raise(caught_signal);
  return result;
}

}  // namespace cordon::enforcer::files
