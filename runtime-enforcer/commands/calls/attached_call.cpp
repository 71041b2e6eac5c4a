// Runs one call with this process's standard streams, as `cordon exec` does.
//
// Plain streams use the call's own pipes where the sandbox lends them. If the call has a terminal
// and the user is at one, TerminalRelay handles the user's, as it does in `cordon run`.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstdio>

#include <llvm/Support/FileSystem.h>

#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/calls/call_pipes.h"
#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/sandbox/streams.h"

namespace cordon::enforcer {
namespace {

using Stream = CallClient::Stream;

bool OutputsAreOneFile() {
  llvm::sys::fs::file_status out;
  llvm::sys::fs::file_status errors;
  return !llvm::sys::fs::status(STDOUT_FILENO, out) &&
         !llvm::sys::fs::status(STDERR_FILENO, errors) && llvm::sys::fs::equivalent(out, errors);
}

// The size of the first standard stream that is a terminal and has one.
std::optional<calls::WindowSize> OwnWindowSize() {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) {
    if (winsize size{}; ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0)
      return calls::WindowSize{size.ws_row, size.ws_col};
  }
  return std::nullopt;
}

// Filters what goes to a stream that is a terminal.
class CallersOutput {
 public:
  ~CallersOutput() {
    if (terminal_ >= 0) llvm::consumeError(WriteToCaller(terminal_, filter_.Undo(), ""));
  }

  llvm::Error Show(Stream stream, std::string_view bytes) {
    const bool is_output = stream == Stream::kOutput;
    const int fd = is_output ? STDOUT_FILENO : STDERR_FILENO;
    const char* const name = is_output ? "standard output" : "standard error";
    if (::isatty(fd) == 0) return WriteToCaller(fd, bytes, name);
    terminal_ = fd;
    return WriteToCaller(fd, filter_.Filter(bytes, /*workload_reads=*/false), name);
  }

 private:
  OutputFilter filter_{TerminalAccess::kFiltered};
  int terminal_ = -1;
};

class AttachedCall {
 public:
  llvm::Expected<RunReport> Run(const std::string& run, CallRequest request) {
    request.joins_output = OutputsAreOneFile();
    if (request.terminal) request.terminal = OwnWindowSize().value_or(*request.terminal);
    if (request.terminal && !request.in_background) CORDON_TRY(PrepareTerminal());
    has_input_ = !request.in_background;
    CORDON_ASSIGN(client_, CallClient::Start(loop_, run, request, Listener()));
    while (!report_) CORDON_TRY(loop_.RunOnce(relay_ ? relay_->Watch() : std::nullopt));
    if (relay_) std::fputs(relay_->Close().c_str(), stderr);
    return std::move(*report_);
  }

 private:
  CallClient::Listener Listener() {
    const auto watch = [this] {
      Watch();
      return llvm::Error::success();
    };
    return {.began = [watch](uint64_t /*call*/) { return watch(); },
            .output = [this](Stream stream, std::string_view bytes) { return Show(stream, bytes); },
            .drained = watch,
            .ended = [this](llvm::Expected<RunReport> report) -> llvm::Error {
              CORDON_ASSIGN(report_, std::move(report));
              return pipes_ ? pipes_->Drain() : llvm::Error::success();
            },
            .pipes =
                [this](std::vector<UniqueFd> ends) {
                  pipes_.emplace(loop_, std::move(ends), [this](const calls::Output& output) {
                    return shown_.Show(output.stream, output.bytes);
                  });
                  return llvm::Error::success();
                }};
  }

  llvm::Error PrepareTerminal() {
    sigset_t set;
    ::sigemptyset(&set);
    ::sigaddset(&set, SIGWINCH);
    ::sigprocmask(SIG_BLOCK, &set, nullptr);
    resizes_.Reset(::signalfd(-1, &set, SFD_CLOEXEC));
    if (!resizes_) return SysError("create", "a signalfd");
    loop_.Watch(resizes_.get(), POLLIN, [this]() -> llvm::Error {
      signalfd_siginfo info{};
      if (::read(resizes_.get(), &info, sizeof info) < 0) return SysError("read", "a signalfd");
      if (const std::optional<calls::WindowSize> size = OwnWindowSize()) client_->Resize(*size);
      return llvm::Error::success();
    });

    const std::optional<TerminalSpec> own = DescribeTerminal();
    if (!own || !own->replaces[STDIN_FILENO] || !own->replaces[STDOUT_FILENO])
      return llvm::Error::success();
    // The relay takes one end of this pair for the master side of the call's terminal.
    SocketPair pair = MakeSocketPair();
    if (!pair.near || ::fcntl(pair.far.get(), F_SETFL, O_NONBLOCK) != 0 ||
        ::fcntl(pair.near.get(), F_SETFL, O_NONBLOCK) != 0) {
      return SysError("create", "a socket");
    }
    to_relay_ = std::move(pair.near);
    relay_.emplace(loop_, *own, std::move(pair.far), [](size_t bytes) { return bytes; });
    return llvm::Error::success();
  }

  llvm::Error Show(Stream stream, std::string_view bytes) {
    // Cordon's own notes follow the call's output.
    if (pipes_) CORDON_TRY(pipes_->Drain());
    if (!relay_) return shown_.Show(stream, bytes);
    unshown_ += bytes;
    FeedRelay();
    return llvm::Error::success();
  }

  void FeedRelay() {
    const ssize_t size = ::send(to_relay_.get(), unshown_.data(), unshown_.size(), MSG_NOSIGNAL);
    unshown_.erase(0, std::max<ssize_t>(size, 0));
    client_->PauseOutput(!unshown_.empty());
    Watch();
  }

  int source() const { return relay_ ? to_relay_.get() : STDIN_FILENO; }

  void Watch() {
    if (pipes_) return;
    const bool reads = has_input_ && client_->unwritten() == 0;
    const auto events = static_cast<short>((reads ? POLLIN : 0) | (unshown_.empty() ? 0 : POLLOUT));
    if (std::exchange(watched_, events) == events) return;
    if (events == 0) return loop_.Unwatch(source());
    loop_.Watch(source(), events, [this, reads] {
      if (!unshown_.empty()) FeedRelay();
      if (reads) ReadInput();
      Watch();
      return llvm::Error::success();
    });
  }

  void ReadInput() {
    std::array<char, calls::kWindow * calls::kChunkBytes> buffer;
    const ssize_t size = ::read(source(), buffer.data(), buffer.size());
    if (size > 0) return client_->Write({buffer.data(), static_cast<size_t>(size)});
    has_input_ = size < 0 && (errno == EAGAIN || errno == EINTR);
    if (!has_input_) client_->CloseInput();
  }

  EventLoop loop_;
  CallersOutput shown_;
  std::unique_ptr<CallClient> client_;
  std::optional<CallPipes> pipes_;
  UniqueFd resizes_;
  UniqueFd to_relay_;
  std::optional<TerminalRelay> relay_;
  std::string unshown_;  // What the relay has not taken yet.
  short watched_ = 0;
  bool has_input_ = false;
  std::optional<RunReport> report_;
};

}  // namespace

llvm::Expected<RunReport> Call(const std::string& word, CallRequest request) {
  CORDON_TRY(request.Check());
  CORDON_TRY(CheckStandardStreams());
  CORDON_ASSIGN(const std::string run, FindDetached(word));
  return AttachedCall().Run(run, std::move(request));
}

}  // namespace cordon::enforcer
