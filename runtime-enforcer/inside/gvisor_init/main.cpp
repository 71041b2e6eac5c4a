// Process 1 inside gVisor. It starts the command under its filter, traces it for the monitor, and
// passes signals on. When it exits, gVisor ends all that is left.
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include <climits>

#include "runtime-enforcer/inside/gvisor_init/output_pipe.h"
#include "runtime-enforcer/inside/gvisor_init/start.h"
#include "runtime-enforcer/inside/gvisor_init/tracer.h"
#include "runtime-enforcer/os/call_mark.h"
#include "runtime-enforcer/os/child_changes.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr size_t kMaxPlanBytes = 64 << 20;
// The monitor can be stopped for any length of time. If it dies, the channel closes.
constexpr auto kForever = RawChannel::kForever;

UniqueFd OpenChannel() {
  // Not isatty: a new C library asks with TCGETS2, which gVisor may not know.
  if (termios settings; ::ioctl(STDIN_FILENO, TCGETS, &settings) != 0)
    return UniqueFd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX};
  std::strncpy(address.sun_path, kChannelPath, sizeof address.sun_path - 1);
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return {};
  return socket;
}

SocketAnswer NameHolder(const SocketQuestion& question) {
  const pid_t holder = FindSocketHolder(question);
  std::array<char, PATH_MAX> program;
  const std::string link = "/proc/" + std::to_string(holder) + "/exe";
  const ssize_t size =
      std::max<ssize_t>(::readlink(link.c_str(), program.data(), program.size()), 0);
  return {question.ticket, static_cast<uint32_t>(holder), std::string(program.data(), size),
          CallOf(holder, MarkLimit::kGvisor)};
}

class Init {
 public:
  Init(InitEnd& monitor, InitPlan plan, Failure& failure)
      : monitor_(monitor), plan_(std::move(plan)), failure_(failure) {}

  // Returns the last message for the monitor.
  ToMonitor Run(std::vector<UniqueFd> streams) {
    sigset_t signals;
    ::sigfillset(&signals);
    ::sigprocmask(SIG_SETMASK, &signals, nullptr);
    ::sigemptyset(&signals);
    ::sigaddset(&signals, SIGCHLD);
    const UniqueFd children(::signalfd(-1, &signals, SFD_CLOEXEC));
    if (!children || !TidyDevices(plan_) || !InsertPipes(streams))
      return Failure{Step::kSetUp, errno};
    // gVisor keeps an offset of its own for each file.
    const bool seeks =
        ::lseek(streams[0].get(), static_cast<off_t>(plan_.input_offset), SEEK_SET) >= 0;
    command_ = StartCommand(plan_, streams, failure_);
    streams.resize(seeks ? 1 : 0);
    if (command_ < 0) return failure_;
    monitor_.Queue(Started{command_});

    const std::optional<int> status = Supervise(children.get());
    if (!status) return Failure{Step::kTrace, errno};
    ::kill(-1, SIGKILL);
    // Processes may still write until they are gone. Some stop in ptrace as they exit.
    for (pid_t child = 0; (child = ::waitpid(-1, nullptr, __WALL)) > 0;)
      ::ptrace(PTRACE_CONT, child, 0, 0);
    for (OutputPipe& pipe : pipes_) pipe.Drain();
    if (failure_.error != 0) return failure_;
    return Ended{static_cast<uint16_t>(*status),
                 seeks ? std::max<off_t>(::lseek(streams[0].get(), 0, SEEK_CUR), 0) : 0};
  }

 private:
  bool InsertPipes(std::vector<UniqueFd>& streams) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      struct stat status;
      if (stream == STDERR_FILENO && plan_.joins_output) {
        streams[stream].Reset(::fcntl(streams[STDOUT_FILENO].get(), F_DUPFD_CLOEXEC, 3));
      } else if (::fstat(streams[stream].get(), &status) != 0 ||
                 (S_ISFIFO(status.st_mode) && !pipes_[stream - 1].Insert(streams[stream]))) {
        return false;
      }
    }
    return true;
  }

  std::optional<int> Supervise(int children) {
    Tracer tracer(plan_, monitor_, command_);
    ChildChanges changes;
    while (true) {
      while (const std::optional<ToInit> message = monitor_.Next()) {
        if (!Obey(*message, tracer)) return std::nullopt;
      }
      std::array<pollfd, 4> watched = {
          {{children, POLLIN}, {monitor_.fd(), POLLIN}, pipes_[0].Wait(), pipes_[1].Wait()}};
      if (!monitor_.Flush(kForever)) return std::nullopt;
      if (::poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) return std::nullopt;
      if (watched[1].revents != 0) monitor_.Fill();
      if (monitor_.broken()) return std::nullopt;
      for (size_t i = 0; i < pipes_.size(); ++i) {
        if (watched[2 + i].revents != 0) pipes_[i].Advance();
      }
      if (watched[0].revents == 0) continue;
      if (signalfd_siginfo info; ::read(children, &info, sizeof info) < 0) return std::nullopt;
      for (const auto [thread, status] : changes.Take(ChildChanges::Search::kNow)) {
        if (thread == command_ && !WIFSTOPPED(status)) return status;
        tracer.OnStatus(thread, status);
      }
    }
  }

  bool Obey(const ToInit& message, Tracer& tracer) const {
    if (const auto* const reply = std::get_if<Reply>(&message)) return tracer.OnReply(*reply);
    if (const auto* const question = std::get_if<SocketQuestion>(&message)) {
      monitor_.Queue(NameHolder(*question));
      return true;
    }
    const auto* const order = std::get_if<SendSignal>(&message);
    if (order == nullptr) return false;
    const int signal = order->number;
    pid_t group = -1;
    if (order->for_job) {
      // A signal from the terminal goes to its foreground group. SIGCONT goes to the command, which
      // is what stopped.
      if (plan_.terminal_streams != 0 && signal != SIGCONT) group = ::tcgetpgrp(STDIN_FILENO);
      if (group <= 1) group = ::getpgid(command_);
    }
    ::kill(group > 1 ? -group : command_, signal);
    // A shell would outlive its job, and wait forever on a terminal that has gone.
    if (signal == SIGHUP && group > 1 && group != ::getpgid(command_)) ::kill(command_, SIGHUP);
    return true;
  }

  InitEnd& monitor_;
  const InitPlan plan_;
  Failure& failure_;
  pid_t command_ = -1;
  std::array<OutputPipe, 2> pipes_;
};

int Main() {
  // Anywhere else, kill(-1) would reach processes that are not the workload's.
  if (::getpid() != 1) {
    std::fputs("this is the init of Cordon's level gvisor, and no command\n", stderr);
    return 2;
  }
  InitEnd monitor(OpenChannel(), kMaxPlanBytes);
  std::optional<ToInit> first = monitor.fd() >= 0 ? monitor.Await(kForever) : std::nullopt;
  void* const page =
      ::mmap(nullptr, sizeof(Failure), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if ((!first && !monitor.garbled()) || page == MAP_FAILED) {
    std::perror("Cordon's init cannot reach the monitor");
    return 1;
  }
  InitPlan* const plan = first ? std::get_if<InitPlan>(&*first) : nullptr;
  std::vector<UniqueFd> streams = monitor.TakeDescriptors();
  if (plan == nullptr || streams.size() != 3)
    return monitor.Send(Failure{Step::kSetUp, EPROTO}, kForever) ? 0 : 1;
  Init init(monitor, std::move(*plan), *new (page) Failure);
  return monitor.Send(init.Run(std::move(streams)), kForever) ? 0 : 1;
}

}  // namespace
}  // namespace cordon::enforcer::gvisor

int main() { return cordon::enforcer::gvisor::Main(); }
