// The command of a detached sandbox. It starts each call as its child, one at a time, and carries
// the call's streams over its own.
//
// It has no privilege that the workload lacks. Being undumpable keeps the workload from its memory
// and descriptors. The workload can still stop or kill it, and the monitor then ends the sandbox.
// server_needs.cpp lists the system calls that it makes.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <deque>
#include <vector>

#include "runtime-enforcer/inside/call_server/sweep.h"
#include "runtime-enforcer/protocols/call_frames.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

constexpr int kExitBroken = 125;
constexpr pid_t kMaxOwnId = 64;  // It is among the first in a pid namespace, or it must not sweep.
constexpr size_t kMaxLeftovers = 64;
constexpr size_t kMaxPipeBytes = 1 << 20;

void Send(FrameKind kind, std::string_view bytes = {}) {
  const std::string frame = Frame{kind, std::string(bytes)}.Encode();
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t written = ::write(STDOUT_FILENO, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) ::_exit(kExitBroken);
    if (written > 0) rest.remove_prefix(written);
  }
}

void SendByte(FrameKind kind, int value) { Send(kind, std::string(1, static_cast<char>(value))); }

// Empty if nothing is there yet. At the end it closes `source`.
std::string_view ReadChunk(UniqueFd& source) {
  static std::array<char, kChunkBytes> buffer;
  const ssize_t size = source ? ::read(source.get(), buffer.data(), buffer.size()) : 0;
  if (size > 0) return {buffer.data(), static_cast<size_t>(size)};
  if (size == 0 || (errno != EAGAIN && errno != EINTR)) source.Reset();
  return {};
}

struct Pipe {
  bool Open() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    reader.Reset(ends[0]);
    writer.Reset(ends[1]);
    return true;
  }

  UniqueFd reader;
  UniqueFd writer;
};

[[noreturn]] void Execute(std::string& words, const std::array<Pipe, 4>& pipes) {
  std::vector<char*> argv;
  for (size_t at = 0; at < words.size(); at += std::strlen(argv.back()) + 1)
    argv.push_back(&words[at]);
  argv.push_back(nullptr);
  sigset_t none;
  ::sigemptyset(&none);
  if (::setsid() >= 0 && ::dup3(pipes[0].reader.get(), STDIN_FILENO, 0) >= 0 &&
      ::dup3(pipes[1].writer.get(), STDOUT_FILENO, 0) >= 0 &&
      ::dup3(pipes[2].writer.get(), STDERR_FILENO, 0) >= 0 &&
      ::sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
    ::execvp(words.c_str(), argv.data());
  }
  const auto error = static_cast<char>(errno);
  ::_exit(::write(pipes[3].writer.get(), &error, 1) == 1 ? 127 : kExitBroken);
}

class Server {
 public:
  explicit Server(UniqueFd signals) : signals_(std::move(signals)) {}

  [[noreturn]] void Serve() {
    while (true) {
      const bool has_room = call_.untaken < kWindow;
      std::vector<pollfd> waits = {{channel_.get(), POLLIN},
                                   {signals_.get(), POLLIN},
                                   {call_.pending.empty() ? -1 : call_.input.get(), POLLOUT},
                                   {has_room ? call_.output.get() : -1, POLLIN},
                                   {has_room ? call_.errors.get() : -1, POLLIN}};
      const size_t own = waits.size();
      for (const UniqueFd& leftover : leftovers_) waits.push_back({leftover.get(), POLLIN});
      if (::ppoll(waits.data(), waits.size(), nullptr, nullptr) < 0 && errno != EINTR)
        ::_exit(kExitBroken);
      for (size_t i = 0; i < leftovers_.size(); ++i) {
        if (waits[own + i].revents != 0) ReadChunk(leftovers_[i]);
      }
      std::erase_if(leftovers_, [](const UniqueFd& leftover) { return !leftover; });
      if (waits[2].revents != 0) Feed();
      if (waits[3].revents != 0) Relay(call_.output, FrameKind::kOutput);
      if (waits[4].revents != 0) Relay(call_.errors, FrameKind::kErrors);
      if (waits[1].revents != 0) OnSignal();
      if (waits[0].revents != 0) OnChannel();
    }
  }

 private:
  struct Call {
    pid_t command = 0;  // 0 between calls.
    CallMode mode = CallMode::kPlain;
    std::set<ProcessName> older;
    UniqueFd input;
    UniqueFd output;
    UniqueFd errors;
    std::deque<std::string> pending;
    size_t untaken = 0;
  };

  void OnChannel() {
    reader_.Append(ReadChunk(channel_));
    while (std::optional<Frame> frame = reader_.Next()) {
      if (!std::exchange(greeted_, true)) {
        if (frame->kind != FrameKind::kGreeting || frame->bytes != kCallsGreeting)
          ::_exit(kExitBroken);
        Send(FrameKind::kGreeting, kCallsGreeting);
      } else if (frame->kind == FrameKind::kQuit) {
        ::_exit(0);
      } else if (call_.command == 0) {
        if (frame->kind == FrameKind::kStart && !frame->bytes.empty())
          Start(static_cast<CallMode>(frame->bytes[0]), frame->bytes.substr(1));
      } else if (frame->kind == FrameKind::kInput) {
        call_.pending.push_back(std::move(frame->bytes));
        Feed();
      } else if (frame->kind == FrameKind::kTaken && call_.untaken > 0) {
        --call_.untaken;
      } else if (frame->kind == FrameKind::kKill) {
        call_.mode = CallMode::kContained;
        ::kill(call_.command, SIGKILL);
      }
    }
    if (!channel_ || reader_.broken()) ::_exit(kExitBroken);
  }

  void Start(CallMode mode, std::string words) {
    call_.older = ListProcesses();
    std::array<Pipe, 4> pipes;  // The three streams, and the errno of a failed start.
    bool opened = true;
    for (Pipe& pipe : pipes) opened = opened && pipe.Open();
    const pid_t child = opened ? ::fork() : -1;
    if (child < 0) return SendByte(FrameKind::kNotStarted, errno);
    if (child == 0) Execute(words, pipes);
    pipes[3].writer.Reset();
    if (const std::string_view error = ReadChunk(pipes[3].reader); !error.empty())
      return SendByte(FrameKind::kNotStarted, error[0]);

    call_.command = child;
    call_.mode = mode;
    call_.input = std::move(pipes[0].writer);
    call_.output = std::move(pipes[1].reader);
    call_.errors = std::move(pipes[2].reader);
    for (const UniqueFd* const end : {&call_.input, &call_.output, &call_.errors})
      ::fcntl(end->get(), F_SETFL, O_NONBLOCK);
    if (mode == CallMode::kBackground) End(FrameKind::kExited, 0);
  }

  void Feed() {
    while (!call_.pending.empty()) {
      std::string& chunk = call_.pending.front();
      if (chunk.empty()) call_.input.Reset();
      if (call_.input) {
        const ssize_t written = ::write(call_.input.get(), chunk.data(), chunk.size());
        if (written < 0 && errno == EAGAIN) return;
        if (written >= 0 && !chunk.erase(0, written).empty()) return;
        // With no kTaken, the rest stays with the caller.
        if (written < 0) call_.input.Reset();
        if (written >= 0) Send(FrameKind::kTaken);
      }
      call_.pending.pop_front();
    }
  }

  size_t Relay(UniqueFd& source, FrameKind kind) {
    const std::string_view chunk = ReadChunk(source);
    if (chunk.empty()) return 0;
    Send(kind, chunk);
    ++call_.untaken;
    return chunk.size();
  }

  void OnSignal() {
    signalfd_siginfo info{};
    if (::read(signals_.get(), &info, sizeof info) != sizeof info) return;
    // What was sent to the monitor comes from init, or from outside.
    if (info.ssi_signo != SIGCHLD && info.ssi_code == SI_USER && info.ssi_pid <= 1)
      ::_exit(128 + static_cast<int>(info.ssi_signo));
    int status = 0;
    // Bounded, since as process 1 it gets every orphan.
    for (int round = 0; round < 256; ++round) {
      const pid_t child = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (child <= 0) return;
      if (child != call_.command) continue;
      if (call_.mode == CallMode::kContained) Sweep(call_.older);
      Drain(call_.output, FrameKind::kOutput);
      Drain(call_.errors, FrameKind::kErrors);
      if (WIFEXITED(status)) {
        End(FrameKind::kExited, WEXITSTATUS(status));
      } else {
        End(FrameKind::kSignaled, WTERMSIG(status));
      }
    }
    ::kill(::getpid(), SIGCHLD);
  }

  // What the pipe holds now. A process in the background may go on writing for ever.
  void Drain(UniqueFd& source, FrameKind kind) {
    for (size_t total = 0; total < kMaxPipeBytes; total += kChunkBytes) {
      if (Relay(source, kind) < kChunkBytes) return;
    }
  }

  void End(FrameKind kind, int value) {
    // They are read and thrown away, so that a process in the background gets no SIGPIPE.
    for (UniqueFd* const end : {&call_.output, &call_.errors}) {
      if (*end) leftovers_.push_back(std::move(*end));
    }
    while (leftovers_.size() > kMaxLeftovers) leftovers_.pop_front();
    call_ = {};
    SendByte(kind, value);
  }

  UniqueFd signals_;
  UniqueFd channel_{STDIN_FILENO};
  FrameReader reader_{kMaxCommandBytes + 1};
  bool greeted_ = false;
  Call call_;
  std::deque<UniqueFd> leftovers_;
};

int Main() {
  sigset_t all;
  ::sigfillset(&all);
  sigset_t heard;
  ::sigemptyset(&heard);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) ::sigaddset(&heard, signal);
  if (::getpid() > kMaxOwnId || ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0 ||
      ::sigprocmask(SIG_SETMASK, &all, nullptr) != 0) {
    return kExitBroken;
  }
  UniqueFd signals(::signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals) return kExitBroken;
  Server(std::move(signals)).Serve();
}

}  // namespace
}  // namespace cordon::enforcer

int main() { return cordon::enforcer::Main(); }
