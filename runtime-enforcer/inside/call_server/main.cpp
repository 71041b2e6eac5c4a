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

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <deque>
#include <vector>

#include "runtime-enforcer/inside/call_server/sweep.h"
#include "runtime-enforcer/protocols/call_protocol.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::calls {
namespace {

using How = Ended::How;
using Mode = Start::Mode;
using Stream = Output::Stream;

constexpr int kExitBroken = 125;
// The server refuses to run with a higher pid. A low one shows that it is in a pid namespace,
// outside which it must not sweep.
constexpr pid_t kMaxOwnId = 64;
constexpr size_t kMaxLeftovers = 64;
constexpr size_t kMaxPipeBytes = 1 << 20;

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

[[noreturn]] void Execute(Start& start, const std::array<Pipe, 4>& pipes) {
  std::vector<std::string>& words = start.command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  sigset_t none;
  ::sigemptyset(&none);
  if (::setsid() >= 0 && ::dup3(pipes[0].reader.get(), STDIN_FILENO, 0) >= 0 &&
      ::dup3(pipes[1].writer.get(), STDOUT_FILENO, 0) >= 0 &&
      ::dup3(pipes[start.joins_output ? 1 : 2].writer.get(), STDERR_FILENO, 0) >= 0 &&
      ::sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
    ::execvp(argv.front(), argv.data());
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
      std::vector<pollfd> waits = {{from_monitor_.fd(), POLLIN},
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
      if (waits[3].revents != 0) Relay(call_.output, Stream::kOutput);
      if (waits[4].revents != 0) Relay(call_.errors, Stream::kErrors);
      if (waits[1].revents != 0) OnSignal();
      if (waits[0].revents != 0) OnChannel();
    }
  }

 private:
  struct Call {
    pid_t command = 0;  // 0 between calls.
    Mode mode = Mode::kPlain;
    std::set<ProcessName> older;
    UniqueFd input;
    UniqueFd output;
    UniqueFd errors;
    std::deque<std::string> pending;
    size_t untaken = 0;
  };

  void Send(const ToMonitor& message) {
    if (!to_monitor_.Send(message, RawChannel::kForever)) ::_exit(kExitBroken);
  }

  void OnChannel() {
    from_monitor_.Fill();
    while (std::optional<ToServer> message = from_monitor_.Next()) Obey(*message);
    if (from_monitor_.broken()) ::_exit(kExitBroken);
  }

  void Obey(ToServer& message) {
    if (!std::exchange(greeted_, true)) {
      const auto* const greeting = std::get_if<Greeting>(&message);
      if (greeting == nullptr || *greeting != Greeting{}) ::_exit(kExitBroken);
      Send(Greeting{});
    } else if (std::holds_alternative<Quit>(message)) {
      ::_exit(0);
    } else if (std::holds_alternative<Borrowed>(message) && !lent_.empty()) {
      lent_.back()[Pipes::kInput].Reset();
      lent_.back()[Pipes::kInputsOutlet].Reset();
    } else if (const auto* const returned = std::get_if<Returned>(&message)) {
      TakeBack(returned->output);
    } else if (call_.command == 0) {
      auto* const start = std::get_if<Start>(&message);
      if (start != nullptr && !start->command.empty()) Begin(*start);
    } else if (auto* const input = std::get_if<Input>(&message)) {
      call_.pending.push_back(std::move(input->bytes));
      Feed();
    } else if (std::holds_alternative<Taken>(message) && call_.untaken > 0) {
      --call_.untaken;
    } else if (std::holds_alternative<Kill>(message)) {
      call_.mode = Mode::kContained;
      ::kill(call_.command, SIGKILL);
    }
  }

  void Begin(Start& start) {
    call_.older = ListProcesses();
    std::array<Pipe, 4> pipes;  // The three streams, and the errno of a failed start.
    bool opened = true;
    for (Pipe& pipe : pipes) opened = opened && pipe.Open();
    const pid_t child = opened ? ::fork() : -1;
    if (child < 0) return End(How::kNotStarted, errno);
    if (child == 0) Execute(start, pipes);
    pipes[3].writer.Reset();
    if (const std::string_view error = ReadChunk(pipes[3].reader); !error.empty())
      return End(How::kNotStarted, error[0]);

    call_.command = child;
    call_.mode = start.mode;
    call_.input = std::move(pipes[0].writer);
    call_.output = std::move(pipes[1].reader);
    call_.errors = std::move(pipes[2].reader);
    for (const UniqueFd* const end : {&call_.input, &call_.output, &call_.errors})
      ::fcntl(end->get(), F_SETFL, O_NONBLOCK);
    if (start.lends) Lend(std::move(pipes[0].reader));
    if (start.mode == Mode::kBackground) End(How::kExited, 0);
  }

  void Lend(UniqueFd inputs_outlet) {
    lent_.push_back({std::move(call_.input), std::move(call_.output), std::move(call_.errors),
                     std::move(inputs_outlet)});
    Pipes pipes;
    for (const UniqueFd& end : lent_.back()) pipes.descriptors.push_back(end.get());
    Send(pipes);
  }

  void TakeBack(int output) {
    const auto found = std::ranges::find_if(
        lent_, [&](const auto& ends) { return ends[Pipes::kOutput].get() == output; });
    if (found == lent_.end()) return;
    Discard((*found)[Pipes::kOutput], (*found)[Pipes::kErrors]);
    lent_.erase(found);
  }

  void Feed() {
    while (!call_.pending.empty()) {
      std::string& chunk = call_.pending.front();
      if (chunk.empty()) call_.input.Reset();
      if (call_.input) {
        const ssize_t written = ::write(call_.input.get(), chunk.data(), chunk.size());
        if (written < 0 && errno == EAGAIN) return;
        if (written >= 0 && !chunk.erase(0, written).empty()) return;
        // No Taken is sent, so the rest of the input stays with the caller.
        if (written < 0) call_.input.Reset();
        if (written >= 0) Send(Taken{});
      }
      call_.pending.pop_front();
    }
  }

  size_t Relay(UniqueFd& source, Stream stream) {
    const std::string_view chunk = ReadChunk(source);
    if (chunk.empty()) return 0;
    Send(Output{stream, std::string(chunk)});
    ++call_.untaken;
    return chunk.size();
  }

  void OnSignal() {
    signalfd_siginfo info{};
    if (::read(signals_.get(), &info, sizeof info) != sizeof info) return;
    // A signal that was sent to the monitor arrives from init, or from outside the sandbox.
    if (info.ssi_signo != SIGCHLD && info.ssi_code == SI_USER && info.ssi_pid <= 1)
      ::_exit(128 + static_cast<int>(info.ssi_signo));
    int status = 0;
    // Bounded, since as process 1 it gets every orphan.
    for (int round = 0; round < 256; ++round) {
      const pid_t child = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (child <= 0) return;
      if (child != call_.command) continue;
      if (call_.mode == Mode::kContained) Sweep(call_.older);
      Drain(call_.output, Stream::kOutput);
      Drain(call_.errors, Stream::kErrors);
      if (WIFEXITED(status)) {
        End(How::kExited, WEXITSTATUS(status));
      } else {
        End(How::kSignaled, WTERMSIG(status));
      }
    }
    ::kill(::getpid(), SIGCHLD);
  }

  // Reads only what the pipe holds now, since a background process may keep writing forever.
  void Drain(UniqueFd& source, Stream stream) {
    for (size_t total = 0; total < kMaxPipeBytes; total += kChunkBytes) {
      if (Relay(source, stream) < kChunkBytes) return;
    }
  }

  // They are read and thrown away, so that a process in the background gets no SIGPIPE.
  void Discard(UniqueFd& output, UniqueFd& errors) {
    for (UniqueFd* const end : {&output, &errors}) {
      if (*end) leftovers_.push_back(std::move(*end));
    }
    while (leftovers_.size() > kMaxLeftovers) leftovers_.pop_front();
  }

  void End(How how, int number) {
    Discard(call_.output, call_.errors);
    call_ = {};
    Send(Ended{how, static_cast<uint8_t>(number)});
  }

  UniqueFd signals_;
  // Both block. A policy need not allow any socket call.
  ServerEnd from_monitor_{UniqueFd(STDIN_FILENO), kMaxRequestBytes, Carrier::kStream};
  ServerEnd to_monitor_{UniqueFd(STDOUT_FILENO), 0, Carrier::kStream};
  bool greeted_ = false;
  Call call_;
  std::deque<UniqueFd> leftovers_;
  std::deque<std::array<UniqueFd, Pipes::kCount>> lent_;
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
}  // namespace cordon::enforcer::calls

int main() { return cordon::enforcer::calls::Main(); }
