// The command of a detached sandbox. It starts each call as its child, and carries the calls'
// streams over its own. With arguments, it runs a built-in call instead.
//
// It has no privilege that the workload lacks. Being undumpable keeps the workload from its memory
// and descriptors. The workload can still stop or kill it, and the monitor then ends the sandbox.
// server_needs.cpp lists the system calls that it makes.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <map>

#include "runtime-enforcer/inside/call_server/builtin.h"
#include "runtime-enforcer/inside/call_server/served_call.h"
#include "runtime-enforcer/inside/call_server/sweep.h"

namespace cordon::enforcer::calls {
namespace {

constexpr int kExitBroken = 125;
// The server refuses to run with a higher pid. A low one shows that it is in a pid namespace,
// outside which it must not sweep.
constexpr pid_t kMaxOwnId = 64;
constexpr size_t kMaxLeftovers = 128;

class Server {
 public:
  Server(UniqueFd signals, bool gets_orphans)
      : signals_(std::move(signals)), gets_orphans_(gets_orphans) {}

  [[noreturn]] void Serve() {
    while (true) {
      if (!to_monitor_.Flush(RawChannel::kForever)) ::_exit(kExitBroken);
      Tidy();
      Round();
    }
  }

 private:
  void Tidy() {
    for (auto& [number, call] : calls_) {
      if (call.is_over()) call.MoveOutputTo(leftovers_);
    }
    std::erase_if(calls_, [](const auto& entry) { return entry.second.is_over(); });
    std::erase_if(leftovers_, [](const UniqueFd& leftover) { return !leftover; });
    while (leftovers_.size() > kMaxLeftovers) leftovers_.pop_front();
  }

  void Round() {
    waits_ = {{from_monitor_.fd(), POLLIN}, {signals_.get(), POLLIN}};
    for (const UniqueFd& leftover : leftovers_) waits_.push_back({leftover.get(), POLLIN});
    owners_.assign(waits_.size(), nullptr);
    for (auto& [number, call] : calls_) {
      call.AddWaits(waits_);
      owners_.resize(waits_.size(), &call);
    }
    if (::ppoll(waits_.data(), waits_.size(), nullptr, nullptr) < 0 && errno != EINTR)
      ::_exit(kExitBroken);
    for (size_t i = 2; i < waits_.size(); ++i) {
      if (waits_[i].revents == 0) continue;
      owners_[i] != nullptr ? owners_[i]->OnReady(waits_[i].fd) : Discard(leftovers_[i - 2]);
    }
    if (waits_[1].revents != 0) OnSignal();
    if (waits_[0].revents != 0) OnChannel();
  }

  void OnChannel() {
    from_monitor_.Fill();
    while (std::optional<ToServer> message = from_monitor_.Next()) {
      if (std::exchange(greeted_, true) == std::holds_alternative<Greeting>(*message))
        ::_exit(kExitBroken);
      std::visit([this](auto& each) { Obey(each); }, *message);
    }
    if (from_monitor_.broken()) ::_exit(kExitBroken);
  }

  void Obey(Greeting& greeting) {
    if (greeting != Greeting{}) ::_exit(kExitBroken);
    to_monitor_.Queue(greeting);
  }

  static void Obey(Quit& /*quit*/) { ::_exit(0); }

  void Obey(Start& start) {
    if (start.command.empty()) ::_exit(kExitBroken);
    last_call_ = start.call;
    mark_ = start.mark;
    calls_.try_emplace(start.call, start, to_monitor_);
  }

  // The command may have ended just now, and left processes behind.
  void Obey(Kill& kill) {
    ServedCall* const call = Running(kill.call);
    call != nullptr ? call->Kill() : void(Sweep(kill.call, mark_));
  }

  void Obey(Signal& signal) {
    ServedCall* const call = Running(signal.call);
    bool had_process = true;
    if (call != nullptr) {
      signal.number == SIGKILL ? call->Kill() : call->SignalGroup(signal.number);
    } else {
      had_process = signal.number == SIGKILL ? Sweep(signal.call, mark_)
                                             : SignalEach(signal.call, mark_, signal.number);
    }
    to_monitor_.Queue(Signalled{had_process});
  }

  template <typename Message>
  void Obey(Message& message) {
    if (const auto found = calls_.find(message.call); found != calls_.end())
      found->second.Obey(message);
  }

  ServedCall* Running(int64_t number) {
    const auto found = calls_.find(number);
    return found != calls_.end() && found->second.command() > 0 ? &found->second : nullptr;
  }

  void OnSignal() {
    signalfd_siginfo info{};
    if (::read(signals_.get(), &info, sizeof info) != sizeof info) return;
    // A signal that was sent to the monitor arrives from init, or from outside the sandbox.
    if (info.ssi_signo != SIGCHLD && info.ssi_code == SI_USER && info.ssi_pid <= 1)
      ::_exit(128 + static_cast<int>(info.ssi_signo));
    const std::map<pid_t, int> statuses = Reap();
    for (auto& [number, call] : calls_) {
      if (const auto found = statuses.find(call.command()); found != statuses.end())
        call.OnCommandEnded(found->second);
    }
  }

  // Bounded, since the server gets every orphan.
  std::map<pid_t, int> Reap() {
    std::map<pid_t, int> statuses;
    for (int round = 0; round < 256; ++round) {
      int status = 0;
      const pid_t child = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (child < 0 && errno == ECHILD && gets_orphans_ &&
          std::exchange(last_vacant_, last_call_) != last_call_) {
        to_monitor_.Queue(Vacant{last_call_});
      }
      if (child <= 0) return statuses;
      statuses[child] = status;
    }
    ::kill(::getpid(), SIGCHLD);
    return statuses;
  }

  UniqueFd signals_;
  bool gets_orphans_;
  // Both block. A policy need not allow any socket call.
  ServerEnd from_monitor_{UniqueFd(STDIN_FILENO), kMaxRequestBytes, Carrier::kStream};
  ServerEnd to_monitor_{UniqueFd(STDOUT_FILENO), 0, Carrier::kStream};
  bool greeted_ = false;
  std::map<int64_t, ServedCall> calls_;
  int64_t last_call_ = 0;
  int64_t last_vacant_ = 0;
  MarkLimit mark_ = MarkLimit::kLinux;
  // The output of calls that are over. It is read and thrown away, so that a process in the
  // background gets no SIGPIPE.
  std::deque<UniqueFd> leftovers_;
  std::vector<pollfd> waits_;
  std::vector<ServedCall*> owners_;  // Of each of `waits_`, if a call has it.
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
  if (!signals || !OpenProcessList()) return kExitBroken;
  Server(std::move(signals), ::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0).Serve();
}

}  // namespace
}  // namespace cordon::enforcer::calls

int main(int count, char** words) {
  namespace calls = cordon::enforcer::calls;
  return count > 1 ? calls::RunBuiltin({words + 1, words + count}) : calls::Main();
}
