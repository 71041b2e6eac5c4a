#include "runtime-enforcer/confined/porter/reader.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <csignal>

#include "runtime-enforcer/os/confine.h"
#include "runtime-enforcer/protocols/microvm/packet_link.h"
#include "runtime-enforcer/protocols/microvm/stream_set.h"
#include "runtime-enforcer/sandbox/streams.h"

namespace cordon::enforcer::vm {
namespace {

llvm::Error Lost() {
  return MakeError("the virtual machine stopped, or broke off, before the command ended");
}

UniqueFd Copy(int fd) { return UniqueFd(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

// Takes the signal's effect as if it had not been blocked.
void Suffer(int signal) {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, signal);
  ::kill(::getpid(), signal);
  ::sigprocmask(SIG_UNBLOCK, &set, nullptr);
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
}

class Reader {
 public:
  explicit Reader(ReaderParts parts)
      : parts_(std::move(parts)),
        monitor_(std::move(parts_.monitor), kMaxHostMessageBytes),
        streams_(loop_, [this](const Packet& packet) { return Tell(packet); }) {}

  bool Run() {
    llvm::Error error = Loop();
    if (!error) return true;
    llvm::consumeError(monitor_.SendAndWait(Failed{llvm::toString(std::move(error))}));
    return false;
  }

 private:
  llvm::Error Loop() {
    CORDON_TRY(Prepare());
    while (!ended() || HasOutput()) {
      if (monitor_.closed() || (guest_ && guest_->closed() && !ended())) return Lost();
      CORDON_TRY(loop_.RunOnce());
    }
    return llvm::Error::success();
  }

  llvm::Error Prepare() {
    const std::string_view forms = parts_.streams;
    if (forms[STDIN_FILENO] != '-') input_ = Copy(STDIN_FILENO);
    if (forms[STDIN_FILENO] == 'r') offset_ = Copy(STDIN_FILENO);
    if (::lseek(offset_.get(), 0, SEEK_CUR) < 0) offset_.Reset();
    if (forms[STDOUT_FILENO] == 'r') streams_.AddSink(Stream::kOutput, Copy(STDOUT_FILENO));
    if (forms[STDERR_FILENO] == 'r') streams_.AddSink(Stream::kError, Copy(STDERR_FILENO));
    if (const size_t stream = forms.find('t'); stream != std::string_view::npos) {
      terminal_ = Copy(static_cast<int>(stream));
      streams_.AddSink(Stream::kScreen, Copy(terminal_.get()));
    }
    ReleaseStreams();
    CORDON_TRY(ConfineSelf({"the reader of the guest's channel"}));

    sigset_t all;
    ::sigfillset(&all);
    signals_.Reset(::signalfd(-1, &all, SFD_CLOEXEC));
    if (!signals_) return SysError("create", "a signalfd");
    loop_.Watch(signals_.get(), POLLIN, [this] { return OnSignal(); });
    loop_.Watch(parts_.notices.get(), POLLIN, [this] { return OnNotice(); });
    loop_.Watch(parts_.listener.get(), POLLIN, [this] { return Accept(); });
    return llvm::Error::success();
  }

  llvm::Error Accept() {
    UniqueFd socket(::accept4(parts_.listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // If a snapshot was involved, the monitor has accepted already, and this is the connection.
    if (!socket && errno != EINVAL) return SysError("accept", "the guest's channel");
    loop_.Unwatch(parts_.listener.get());
    if (!socket) socket = std::move(parts_.listener);
    parts_.listener.Reset();
    guest_.emplace(std::move(socket), kMaxGuestMessageBytes);
    guest_->Attach(loop_, [this](Packet& packet) {
      return kFromGuest.Dispatch(relay_, packet,
                                 [&](auto& /*message*/) { return FromGuest(packet); });
    });
    monitor_.Attach(loop_, [this](Packet& packet) { return FromMonitor(packet); });
    return llvm::Error::success();
  }

  llvm::Error Tell(const Packet& packet) {
    return guest_ ? guest_->Post(packet) : kFromGuest.Violation();
  }

  bool ended() const { return relay_ == Relay::kEnded; }

  bool HasOutput() const {
    return streams_.Undelivered(Stream::kOutput) + streams_.Undelivered(Stream::kError) +
               streams_.Undelivered(Stream::kScreen) >
           0;
  }

  llvm::Error FromMonitor(const Packet& packet) {
    CORDON_TRY(Tell(packet));
    if (!IsOneOf<Go>(packet)) return llvm::Error::success();
    started_ = true;
    const Stream input = parts_.streams[STDIN_FILENO] == 't' ? Stream::kKeys : Stream::kInput;
    if (offset_) first_offset_ = ::lseek(offset_.get(), 0, SEEK_CUR);
    if (input_) streams_.AddSource(input, std::move(input_));
    return TellSize();
  }

  llvm::Error FromGuest(const Packet& packet) {
    CORDON_ASSIGN(const bool taken, streams_.Take(packet));
    if (taken) return llvm::Error::success();
    if (IsOneOf<Stopped>(packet)) {
      // The monitor stops with us, and later wakes us, only if a user is there to see it.
      if (std::exchange(asked_to_stop_, false) || parts_.streams.starts_with("tt"))
        ::kill(::getpid(), SIGSTOP);
      return llvm::Error::success();
    }
    if (const auto* const last = std::get_if<Ended>(&packet)) {
      streams_.CloseSource(Stream::kInput);
      streams_.CloseSource(Stream::kKeys);
      if (offset_ && started_) ReturnOffset(last->input_read);
    }
    return monitor_.SendAndWait(packet);
  }

  // Leaves the caller's descriptor where the workload stopped reading.
  void ReturnOffset(uint64_t read) const {
    const off_t now = ::lseek(offset_.get(), 0, SEEK_CUR);
    if (now > first_offset_ && read < static_cast<uint64_t>(now - first_offset_))
      ::lseek(offset_.get(), first_offset_ + static_cast<off_t>(read), SEEK_SET);
  }

  llvm::Error TellSize() {
    winsize size{};
    if (::ioctl(terminal_.get(), TIOCGWINSZ, &size) != 0) return llvm::Error::success();
    return Tell(Resize{size.ws_row, size.ws_col});
  }

  llvm::Error OnSignal() {
    signalfd_siginfo info{};
    if (::read(signals_.get(), &info, sizeof info) < 0) return SysError("read", "a signalfd");
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ) return llvm::Error::success();
    if (!started_ || ended()) {
      Suffer(signal);
      return llvm::Error::success();
    }
    if (signal == SIGWINCH && terminal_) return TellSize();
    asked_to_stop_ = asked_to_stop_ || signal == SIGTSTP;
    return Tell(Signal{signal});
  }

  llvm::Error OnNotice() {
    char byte = 0;
    if (::read(parts_.notices.get(), &byte, 1) == 1) return monitor_.SendAndWait(DiskFull{});
    loop_.Unwatch(parts_.notices.get());
    if (ended()) return llvm::Error::success();
    return Lost();
  }

  ReaderParts parts_;
  EventLoop loop_;
  PacketLink monitor_;
  std::optional<PacketLink> guest_;
  StreamSet streams_;
  UniqueFd signals_;
  UniqueFd input_;   // Not read until the command starts.
  UniqueFd offset_;  // Standard input, if it is a file.
  off_t first_offset_ = 0;
  UniqueFd terminal_;
  bool started_ = false;
  Relay relay_ = Relay::kOpen;
  bool asked_to_stop_ = false;
};

}  // namespace

bool ReadGuest(ReaderParts parts) { return Reader(std::move(parts)).Run(); }

}  // namespace cordon::enforcer::vm
