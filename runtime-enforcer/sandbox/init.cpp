// Where the workload gets a capability or another user id, init builds the mounts in one user
// namespace and then moves into a second. The kernel locks mounts that cross that border, so no
// capability inside can undo them. The network, IPC and UTS namespaces belong to the second, so
// that a capability such as net_bind_service works on them. A workload without capabilities cannot
// touch a mount unless it makes such a second namespace itself, so that step is skipped for it.
#include "runtime-enforcer/sandbox/init.h"

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <new>
#include <string_view>
#include <tuple>

#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/root_fs.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/sandbox/timer.h"
#include "runtime-enforcer/sandbox/workload.h"
#include "support/error.h"

namespace cordon::enforcer {
namespace {

bool CloseInherited(const ChildContext& context) {
  int first = STDERR_FILENO + 1;
  for (const int kept : context.kept) {
    if (first < kept && ::close_range(first, kept - 1, 0) != 0) return false;
    first = std::max(first, kept + 1);
  }
  return ::close_range(first, ~0U, 0) == 0;
}

// Maps the caller's ids, and no others.
bool MapIds(int self, const IdMaps& ids) {
  const auto write = [&](const char* name, std::string_view text) {
    const UniqueFd file(::openat(self, name, O_WRONLY | O_CLOEXEC));
    return file && ::write(file.get(), text.data(), text.size()) == std::ssize(text);
  };
  return write("setgroups", "deny") && write("uid_map", ids.users) && write("gid_map", ids.groups);
}

bool RaiseLoopback() {
  const UniqueFd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP | IFF_RUNNING;
  return socket && ::ioctl(socket.get(), SIOCSIFFLAGS, &request) == 0;
}

// Lets the workload's group make ICMP echo sockets in the new network namespace. Where the host's
// /proc/sys is read-only, it goes without.
void AllowPing(int self) {
  std::array<char, 32> range{};
  char* end = std::to_chars(range.data(), &range[15], ::getegid()).ptr;
  *end++ = ' ';
  end = std::to_chars(end, &range.back(), ::getegid()).ptr;
  const UniqueFd file(::openat(self, "../sys/net/ipv4/ping_group_range", O_WRONLY | O_CLOEXEC));
  if (file) std::ignore = ::write(file.get(), range.data(), end - range.data());
}

LaunchStatus EnterNamespaces(ChildContext& context, ReopenedStreams& streams) {
  // Through the host's /proc, because the sandbox's is read-only.
  const UniqueFd self(::open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!self || !MapIds(self.get(), context.outer_ids)) return LaunchFailure{LaunchStep::kMapIds};
  if (!streams.ReopenFiles(context.spec.streams, self.get()))
    return LaunchFailure{LaunchStep::kStreams};
  if (const LaunchStatus failure = RunHooks(context.spec, ChildHook::When::kBeforeMounts))
    return failure;
  const bool nests = context.spec.capabilities != 0 || context.spec.user;
  // The workload's mount namespace is the last one made. An outer sandbox's runtime makes its own.
  const bool is_outer = context.spec.outer_steps > 0;
  const UniqueFd proc = nests && !is_outer ? WritableProc() : UniqueFd();
  if (nests && !is_outer && !proc) return LaunchFailure{LaunchStep::kLockMounts};
  const mode_t mask = ::umask(0);
  if (const LaunchStatus failure = EnterRoot(
          context.spec, context.trees,
          nests || is_outer ? MoreMountNamespaces::kAllow : MoreMountNamespaces::kForbid)) {
    return failure;
  }
  ::umask(mask);
  if (::unshare((nests ? CLONE_NEWUSER | CLONE_NEWNS : 0) | CLONE_NEWNET | CLONE_NEWIPC |
                CLONE_NEWUTS) != 0 ||
      (nests && !MapIds(self.get(), context.inner_ids)) ||
      (proc && !ForbidMountNamespaces(proc.get()))) {
    return LaunchFailure{LaunchStep::kLockMounts};
  }
  if (!ReopenedStreams::ReopenDevices(context.spec.streams))
    return LaunchFailure{LaunchStep::kStreams};
  const std::string& hostname = context.spec.hostname;
  if (::sethostname(hostname.data(), hostname.size()) != 0 || !RaiseLoopback()) {
    return LaunchFailure{LaunchStep::kNetwork};
  }
  AllowPing(self.get());
  return RunHooks(context.spec, ChildHook::When::kNetwork);
}

class Init {
 public:
  explicit Init(ChildContext& context) : context_(context), spec_(context.spec) {}

  // Returns the last message for the monitor.
  Message Run() {
    LaunchStatus failure;
    if (spec_.has_namespaces) {
      failure = EnterNamespaces(context_, streams_);
    } else if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
      failure = LaunchFailure{LaunchStep::kStartWorkload};
    }
    if (!failure && (::setsid() < 0 || (spec_.terminal && !OpenTerminal(*spec_.terminal)))) {
      failure = LaunchFailure{LaunchStep::kTerminal};
    }
    if (!failure) failure = RunHooks(spec_, ChildHook::When::kInit);
    if (!failure && !StartWorkload()) failure = LaunchFailure{LaunchStep::kStartWorkload};
    const Message last = failure ? Message{.failure = *failure} : Supervise();
    streams_.ReturnOffsets();
    return last;
  }

  // Without a pid namespace, this kills only the command's group. The monitor traces every process,
  // and kills the rest.
  void KillWorkload() const {
    if (spec_.has_namespaces) {
      CORDON_CHECK(::getpid() == 1, "init is alone with the workload in its pid namespace");
      ::kill(-1, SIGKILL);
    } else if (command_ > 1) {
      ::kill(command_, SIGKILL);
      ::kill(-command_, SIGKILL);
    }
  }

 private:
  bool OpenTerminal(const TerminalSpec& terminal) {
    master_.Reset(::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
    int locked = 0;
    if (!master_ || ::ioctl(master_.get(), TIOCSPTLCK, &locked) != 0) return false;
    terminal_.Reset(::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
    const int fd = terminal_.get();
    if (fd < 0 || ::ioctl(fd, TIOCSCTTY, 0) != 0 || ::ioctl(fd, TIOCSWINSZ, &terminal.size) != 0 ||
        ::tcsetattr(fd, TCSANOW, &terminal.settings) != 0) {
      return false;
    }
    for (int stream = 0; stream < 3; ++stream) {
      if (terminal.replaces[stream] && ::dup2(fd, stream) < 0) return false;
    }
    return true;
  }

  bool StartWorkload() {
    void* const page =
        ::mmap(nullptr, sizeof(Handoff), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    handoff_ = new (page) Handoff;
    // A shared descriptor table passes the listener to init without any call that the filter could
    // refuse.
    const bool notified = spec_.mode == FilterMode::kNotified;
    command_ = static_cast<pid_t>(
        ::syscall(SYS_clone, SIGCHLD | (notified ? CLONE_FILES : 0), 0, 0, 0, 0));
    if (command_ == 0) BecomeWorkload(context_, *handoff_, terminal_.get());
    // Not dumpable: the workload cannot trace init or read its memory and descriptors.
    if (command_ < 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0 || !KeepOnlyCapabilities(0) ||
        !Send(context_.channel, {Message::Kind::kInitReady}, master_.get())) {
      return false;
    }
    if (notified && (!PassListener() || ::unshare(CLONE_FILES) != 0)) return false;
    ReleaseStreams();
    for (const int fd : context_.kept) {
      if (fd != context_.channel && fd > STDERR_FILENO) ::close(fd);
    }
    return true;
  }

  bool PassListener() {
    while (handoff_->listener < 0) {
      siginfo_t child{};
      ::waitid(P_PID, command_, &child, WEXITED | WNOHANG | WNOWAIT);
      if (child.si_pid != 0 && handoff_->listener < 0) return true;  // Supervise reports why.
      ::usleep(50);
    }
    // Init keeps the listener open, so that if the monitor dies, stopped calls keep waiting until
    // init exits.
    return Send(context_.channel, {Message::Kind::kListener}, handoff_->listener);
  }

  // The command's wait status, once it has ended.
  std::optional<int> Reap() {
    int status = 0;
    // Bounded, so that a flood of orphans cannot make init miss its deadline.
    for (int round = 0; round < 256; ++round) {
      const pid_t child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
      if (child <= 0) return std::nullopt;
      if (child != command_) continue;
      if (!WIFSTOPPED(status)) {
        command_ = -1;
        return status;
      }
      Send(context_.channel, {Message::Kind::kStopped});
    }
    ::kill(::getpid(), SIGCHLD);
    return std::nullopt;
  }

  void Forward(const Message& message) const {
    if (message.kind == Message::Kind::kSignalCommand) {
      ::kill(command_, message.value);
      return;
    }
    // A signal from the user's terminal goes to the foreground group of the sandbox's terminal.
    // SIGCONT goes to the command, which is what stopped.
    const pid_t foreground = master_ && message.value != SIGCONT ? ::tcgetpgrp(master_.get()) : -1;
    const pid_t group = foreground > 1 ? foreground : ::getpgid(command_);
    ::kill(group > 1 ? -group : command_, message.value);
    // A shell would outlive its job, and wait forever on a terminal that has gone.
    if (message.value == SIGHUP && group > 1 && group != ::getpgid(command_))
      ::kill(command_, SIGHUP);
  }

  // Init enforces the deadline, because the monitor can be stopped, and init cannot.
  Message Supervise() {
    const auto broken = [] { return Message{.failure = {LaunchStep::kSupervise}}; };
    sigset_t signals;
    ::sigemptyset(&signals);
    ::sigaddset(&signals, SIGCHLD);
    // In an outer sandbox, init holds the terminal for a workload that the kernel cannot see.
    if (spec_.outer_steps > 0) {
      for (const int signal : {SIGINT, SIGQUIT, SIGTSTP, SIGWINCH}) ::sigaddset(&signals, signal);
    }
    const UniqueFd children(::signalfd(-1, &signals, SFD_CLOEXEC));
    UniqueFd deadline;
    if (!children) return broken();

    std::array<pollfd, 3> watched = {
        {{children.get(), POLLIN}, {-1, POLLIN}, {context_.channel, POLLIN}}};
    while (true) {
      if (::poll(watched.data(), watched.size(), -1) < 0) {
        if (errno == EINTR) continue;
        return broken();
      }
      if (watched[0].revents != 0) {
        signalfd_siginfo info;
        if (::read(children.get(), &info, sizeof info) < 0) return broken();
        if (info.ssi_signo != SIGCHLD) {
          Send(context_.channel,
               {Message::Kind::kTerminalSignal, static_cast<int32_t>(info.ssi_signo)});
        } else if (const std::optional<int> status = Reap()) {
          return handoff_->failed ? Message{.failure = handoff_->failure}
                                  : Message{Message::Kind::kEnded, *status};
        }
      }
      if (watched[1].revents != 0) return {Message::Kind::kTimedOut};
      if (watched[2].revents != 0) {
        const std::optional<Received> received = Receive(context_.channel);
        if (!received) return broken();
        if (received->message.kind != Message::Kind::kStartClock) {
          Forward(received->message);
        } else if (spec_.time_limit) {
          deadline = StartTimer(std::max(*spec_.time_limit, std::chrono::milliseconds(1)));
          if (!deadline) return broken();
          watched[1].fd = deadline.get();
        }
      }
    }
  }

  ChildContext& context_;
  const LaunchSpec& spec_;
  ReopenedStreams streams_;
  UniqueFd master_;
  UniqueFd terminal_;
  Handoff* handoff_ = nullptr;
  pid_t command_ = -1;
};

}  // namespace

void BecomeInit(ChildContext& context) {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  // /proc/1/cmdline is readable by anyone.
  std::ranges::fill(context.caller_strings, '\0');
  // If the monitor died before this, its end of the channel is closed, and nothing will start.
  const bool ready = ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && CloseInherited(context);
  Init init(context);
  const Message last = ready ? init.Run() : Message{.failure = {LaunchStep::kStartWorkload}};
  // Reaped here rather than by the kernel at exit, so that their resource use is counted.
  init.KillWorkload();
  Send(context.channel, last);
  while (::waitpid(-1, nullptr, __WALL) > 0) {
  }
  ::_exit(0);
}

}  // namespace cordon::enforcer
