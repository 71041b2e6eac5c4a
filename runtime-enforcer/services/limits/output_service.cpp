// The caller's descriptors are shared with other processes, so they cannot be made non-blocking.
// The monitor writes to a pipe or a socket only as much as poll has promised will fit. Between
// two pipes it splices, which never waits and copies nothing.
#include "runtime-enforcer/services/limits/output_service.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>

#include <climits>

#include "runtime-enforcer/os/bulk_pipes.h"
#include "runtime-enforcer/os/pending_signal.h"
#include "runtime-enforcer/services/limits/hit_log.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kBufferBytes = 256 << 10;

struct Relay {
  // Has both streams if they lead to one file, so that their order is kept.
  std::vector<int> streams;
  UniqueFd inlet;  // The workload's end.
  UniqueFd source;
  UniqueFd sink;
  struct stat file{};
  std::string pending;
  bool is_held_up = false;  // The source has bytes to splice, and the sink is full.
  BulkPipes pipes;
};

bool IsWritable(int fd, int milliseconds) {
  pollfd watched{fd, POLLOUT};
  return ::poll(&watched, 1, milliseconds) > 0;
}

// Writes what fits now.
llvm::Error Deliver(Relay& relay) {
  const bool can_block = !S_ISREG(relay.file.st_mode);
  std::string_view rest = relay.pending;
  while (!rest.empty() && (!can_block || IsWritable(relay.sink.get(), 0))) {
    const size_t size = can_block ? std::min<size_t>(rest.size(), PIPE_BUF) : rest.size();
    const ssize_t written = ::write(relay.sink.get(), rest.data(), size);
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EAGAIN || errno == EINTR) {
      break;
    } else {
      const int error = errno;
      relay.source.Reset();  // The next write gets SIGPIPE, as it would without the relay.
      relay.pending.clear();
      if (error == EPIPE || error == ECONNRESET) return llvm::Error::success();
      return SysError("write", "the workload's output", error);
    }
  }
  relay.pending.erase(0, relay.pending.size() - rest.size());
  return llvm::Error::success();
}

class OutputService : public Service {
 public:
  explicit OutputService(const Setting<uint64_t>& limit)
      : left_(limit.value), hits_("output", audit::EventVerdict::kKill, limit) {}

  llvm::Error Prepare(const Job& /*job*/, Setup& setup) override {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      if (::isatty(stream) == 0) CORDON_TRY(AddRelay(stream));
    }
    for (const Relay& relay : relays_) {
      const auto redirect = [&relay] {
        return std::ranges::all_of(
            relay.streams, [&](int stream) { return ::dup2(relay.inlet.get(), stream) == stream; });
      };
      setup.hooks.push_back(
          {ChildHook::When::kInit, "count the workload's output", {relay.inlet.get()}, redirect});
    }
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    for (Relay& relay : relays_) {
      relay.inlet.Reset();
      Await(relay);
    }
    return llvm::Error::success();
  }

  size_t AdmitOutput(size_t bytes) override {
    const size_t admitted = std::min<uint64_t>(bytes, left_);
    left_ -= admitted;
    if (admitted < bytes && !std::exchange(exceeded_, true)) run_->End(Exceeded());
    return admitted;
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    for (Relay& relay : relays_) CORDON_TRY(Drain(relay));
    if (!exceeded_) return llvm::Error::success();
    // The command may have ended before the monitor read the excess output.
    if (end.outcome.kind == audit::OutcomeKind::kExited ||
        end.outcome.kind == audit::OutcomeKind::kSignaled) {
      end.outcome = Exceeded();
    }
    return hits_.Add(*run_, 1);
  }

 private:
  audit::Outcome Exceeded() const {
    return {audit::OutcomeKind::kOutputLimit, 128 + SIGKILL, SIGKILL,
            "the run wrote too much and was ended by " + hits_.Limit()};
  }

  llvm::Error AddRelay(int stream) {
    struct stat file;
    if (::fstat(stream, &file) != 0) return SysError("examine", "a standard stream");
    if (!relays_.empty() && relays_.front().file.st_dev == file.st_dev &&
        relays_.front().file.st_ino == file.st_ino) {
      relays_.front().streams.push_back(stream);
      return llvm::Error::success();
    }
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
    const Relay& relay =
        relays_.emplace_back(Relay{{stream},
                                   UniqueFd(ends[1]),
                                   UniqueFd(ends[0]),
                                   UniqueFd(::fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)),
                                   file});
    if (!relay.sink || ::fcntl(relay.source.get(), F_SETFL, O_NONBLOCK) != 0)
      return SysError("create", "a pipe");
    ::fcntl(relay.source.get(), F_SETPIPE_SZ, kBufferBytes);
    return llvm::Error::success();
  }

  // Whether there was anything to read.
  bool Collect(Relay& relay) {
    if (!relay.source) return false;
    static std::array<char, kBufferBytes> buffer;
    const ssize_t size = ::read(relay.source.get(), buffer.data(), buffer.size());
    if (size == 0) relay.source.Reset();
    relay.pending.assign(buffer.data(), size > 0 ? AdmitOutput(size) : 0);
    return size > 0;
  }

  // False if the bytes have to be copied instead, which is also how an end or an excess is found.
  bool Splice(Relay& relay) {
    relay.is_held_up = false;
    if (!S_ISFIFO(relay.file.st_mode) || left_ == 0) return false;
    const ssize_t size = ::splice(relay.source.get(), nullptr, relay.sink.get(), nullptr,
                                  std::min<uint64_t>(left_, kBulkPipeBytes), SPLICE_F_NONBLOCK);
    if (size > 0) {
      relay.pipes.Moved(size, relay.source.get(), relay.sink.get());
      return AdmitOutput(size) > 0;
    }
    if (int waiting = 0;
        size < 0 && errno == EAGAIN && ::ioctl(relay.source.get(), FIONREAD, &waiting) == 0)
      relay.is_held_up = waiting > 0;
    return relay.is_held_up;
  }

  // A slow reader holds the workload back, because nothing is read while something is pending.
  void Await(Relay& relay) {
    const bool writing = !relay.pending.empty() || relay.is_held_up;
    if (!writing && !relay.source) {
      relay.sink.Reset();
      return;
    }
    const int fd = writing ? relay.sink.get() : relay.source.get();
    run_->Watch(fd, writing ? POLLOUT : POLLIN, [this, &relay, fd] { return OnReady(relay, fd); });
  }

  llvm::Error OnReady(Relay& relay, int fd) {
    run_->Unwatch(fd);
    if (relay.pending.empty() && !Splice(relay)) Collect(relay);
    CORDON_TRY(Deliver(relay));
    Await(relay);
    return llvm::Error::success();
  }

  // Waits for a slow reader, as the workload would have, until the user interrupts.
  llvm::Error Drain(Relay& relay) {
    run_->Unwatch(relay.source.get());
    run_->Unwatch(relay.sink.get());
    while (!relay.pending.empty() || (!exceeded_ && Collect(relay))) {
      if (!IsWritable(relay.sink.get(), 100) && PendingEndSignal()) break;
      CORDON_TRY(Deliver(relay));
    }
    return llvm::Error::success();
  }

  uint64_t left_;
  bool exceeded_ = false;
  HitLog hits_;
  std::list<Relay> relays_;
  LiveRun* run_ = nullptr;
};

}  // namespace

std::unique_ptr<Service> MakeOutputService(const Setting<uint64_t>& limit) {
  return std::make_unique<OutputService>(limit);
}

}  // namespace cordon::enforcer
