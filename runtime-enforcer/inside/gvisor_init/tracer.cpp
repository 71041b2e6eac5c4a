// ptrace fails with ESRCH once a thread has been killed. Such a thread does not go on with its
// call.
#include "runtime-enforcer/inside/gvisor_init/tracer.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include <climits>

#include "runtime-enforcer/inside/gvisor_init/resume.h"
#include "runtime-enforcer/os/call_mark.h"
#include "runtime-enforcer/os/registers.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr int kRaisedBySeccomp = 1;  // SYS_SECCOMP in si_code.
constexpr size_t kUsualPathBytes = 256;
constexpr size_t kMaxKnownThreads = 256;  // Each may hold a descriptor.

std::string PathOf(pid_t thread, const std::string& name) {
  return "/proc/" + std::to_string(thread) + "/" + name;
}

std::string LinkOf(pid_t thread, const std::string& name) {
  std::array<char, PATH_MAX> text;
  const ssize_t size = ::readlink(PathOf(thread, name).c_str(), text.data(), text.size());
  return size > 0 ? std::string(text.data(), size) : "";
}

std::string ReadAt(int file, uint64_t offset, size_t most) {
  std::string bytes(most, '\0');
  const ssize_t size = ::pread(file, bytes.data(), most, static_cast<off_t>(offset));
  bytes.resize(size > 0 ? size : 0);
  return bytes;
}

std::string FileOf(pid_t thread, const char* name, size_t most) {
  return ReadAt(UniqueFd(::open(PathOf(thread, name).c_str(), O_RDONLY)).get(), 0, most);
}

// The thread chooses its name, which comes first and may look like a label. So the last one counts.
pid_t IdOf(pid_t thread, std::string_view label) {
  const std::string status = FileOf(thread, "status", 4096);
  const size_t at = status.rfind(label);
  if (at == std::string::npos) return 0;
  return static_cast<pid_t>(std::strtol(&status[at + label.size()], nullptr, 10));
}

}  // namespace

Tracer::Thread& Tracer::Know(pid_t thread) {
  if (const auto found = threads_.find(thread); found != threads_.end()) return found->second;
  if (threads_.size() >= kMaxKnownThreads)
    std::erase_if(threads_, [](const auto& entry) { return entry.second.serial == 0; });
  return threads_[thread] = {IdOf(thread, "\nTgid:"), started_ ? LinkOf(thread, "exe") : ""};
}

// A mark never changes, but a thread may yet get one.
int64_t Tracer::MarkOf(pid_t thread) {
  if (!plan_.reads_marks) return 0;
  int64_t& mark = Know(thread).mark;
  if (mark == 0) mark = CallOf(thread, MarkLimit::kGvisor);
  return mark;
}

void Tracer::Forget(pid_t thread) {
  terminal_requests_.Forget(thread);
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  held_.erase(found->second.serial);
  threads_.erase(found);
}

void Tracer::OnStatus(pid_t thread, int status) {
  if (!WIFSTOPPED(status)) {
    Forget(thread);
    executed_.erase(thread);
    return;
  }
  const int signal = WSTOPSIG(status);
  unsigned long message = 0;
  switch (status >> 16) {
    case 0:
      return OnSignal(thread, signal);
    case PTRACE_EVENT_SECCOMP:
      return Hold(thread, started_ ? Stop::Cause::kCall : Stop::Cause::kOwnCall);
    case PTRACE_EVENT_EXEC:
      // A thread that calls execve takes its process's id.
      if (::ptrace(PTRACE_GETEVENTMSG, thread, 0, &message) == 0)
        Forget(static_cast<pid_t>(message));
      OnExecuted(thread);
      break;
    case PTRACE_EVENT_STOP:
      // SIGTRAP is ptrace's own stop. A job-control stop lasts until SIGCONT.
      if (signal == SIGTRAP) break;
      if (thread == command_) monitor_.Queue(Suspended{});
      ::ptrace(PTRACE_LISTEN, thread, 0, 0);
      return;
    case PTRACE_EVENT_EXIT:
      Forget(thread);
      if (::ptrace(PTRACE_GETEVENTMSG, thread, 0, &message) == 0 && (message & 0x7f) == SIGSYS)
        return Hold(thread, Stop::Cause::kThreadKilled);
      break;
    default:
      break;
  }
  Resume(thread);
}

void Tracer::OnSignal(pid_t thread, int signal) {
  if (signal == kSyscallStop) {
    if (terminal_requests_.OnSyscallStop(thread)) return;
    // After kProceedToFork, the thread stops at syscall entry, with ENOSYS, and at exit if the call
    // failed.
    const std::optional<int64_t> result = ReturnedValue(thread);
    if (result == -EAGAIN) monitor_.Queue(ForkRefused{MarkOf(thread)});
    return Resume(thread, result == -ENOSYS ? PTRACE_SYSCALL : PTRACE_CONT);
  }
  siginfo_t info{};
  if (signal == SIGSYS && ::ptrace(PTRACE_GETSIGINFO, thread, 0, &info) == 0 &&
      info.si_code == kRaisedBySeccomp) {
    return Hold(thread, Stop::Cause::kTrapped, signal);
  }
  if (signal == SIGXFSZ) monitor_.Queue(FileTooLarge{MarkOf(thread)});
  Resume(thread, PTRACE_CONT, signal);
}

void Tracer::Hold(pid_t thread, Stop::Cause cause, int signal) {
  const std::optional<CallRegisters> call = ReadCallRegisters(thread);
  if (!call) return;
  Thread& known = Know(thread);
  known.serial = ++serials_;
  known.signal = signal;
  known.call = cause == Stop::Cause::kCall ? call : std::nullopt;
  held_[known.serial] = thread;
  Stop stop{known.serial, cause, known.process, known.program, call->number, call->args};
  stop.call = MarkOf(thread);
  for (const PathSlot& slot : plan_.slots) {
    if (slot.syscall == stop.syscall) stop.snapshots.push_back(Read(thread, slot, stop));
  }
  monitor_.Queue(std::move(stop));
}

Snapshot Tracer::Read(pid_t thread, const PathSlot& slot, const Stop& stop) {
  const auto opened = [&](Snapshot snapshot, int descriptor) {
    snapshot.descriptor = descriptor;
    snapshot.folder = LinkOf(thread, "fd/" + std::to_string(descriptor));
    return snapshot;
  };
  if (slot.path == PathSlot::kNone) return opened({}, static_cast<int>(stop.args[slot.folder]));
  UniqueFd& memory = Know(thread).memory;
  if (!memory) memory.Reset(::open(PathOf(thread, "mem").c_str(), O_RDONLY));
  Snapshot snapshot{stop.args[slot.path]};
  snapshot.bytes = ReadAt(memory.get(), snapshot.address, kUsualPathBytes);
  if (snapshot.bytes.find('\0') == std::string::npos)
    snapshot.bytes = ReadAt(memory.get(), snapshot.address, PATH_MAX);
  if (constexpr std::string_view kOwn = "/proc/self/fd/"; snapshot.bytes.starts_with(kOwn))
    return opened(snapshot,
                  static_cast<int>(std::strtol(&snapshot.bytes[kOwn.size()], nullptr, 10)));
  const int folder =
      slot.folder == PathSlot::kNone ? AT_FDCWD : static_cast<int>(stop.args[slot.folder]);
  snapshot.descriptor = folder;
  if (!snapshot.bytes.empty() && snapshot.bytes[0] != '/' && snapshot.bytes[0] != '\0')
    snapshot.folder = LinkOf(thread, folder == AT_FDCWD ? "cwd" : "fd/" + std::to_string(folder));
  return snapshot;
}

void Tracer::OnExecuted(pid_t process) {
  started_ = true;
  Forget(process);
  pid_t parent = 0;
  if (process != command_) {
    parent = IdOf(process, "\nPPid:");
    while (parent > 1 && !executed_.contains(parent)) parent = IdOf(parent, "\nPPid:");
    if (parent <= 1) parent = command_;
  }
  executed_.insert(process);
  const Thread& known = threads_[process] = {process, LinkOf(process, "exe")};
  monitor_.Queue(Executed{process, parent, known.program, LinkOf(process, "cwd"),
                          FileOf(process, "cmdline", kMaxArgumentBytes + 1), MarkOf(process)});
}

bool Tracer::OnReply(Reply reply) {
  const auto [serial, answer, error, args] = reply;
  const auto held = held_.extract(serial);
  if (held.empty()) return true;
  const pid_t thread = held.mapped();
  Thread& known = threads_.at(thread);
  known.serial = 0;
  if (answer >= Answer::kRefuse && !SkipCall(thread, error)) return errno == ESRCH;
  if (answer == Answer::kKill) return ::kill(known.process, SIGKILL) == 0 || errno == ESRCH;
  if (args && known.call && !ChangeArguments(thread, known.call->args, *args))
    return errno == ESRCH;
  if (answer == Answer::kProceed && known.call && terminal_requests_.OnAllowed(thread, *known.call))
    return true;
  Resume(thread, answer == Answer::kProceedToFork ? PTRACE_SYSCALL : PTRACE_CONT, known.signal);
  return true;
}

}  // namespace cordon::enforcer::gvisor
