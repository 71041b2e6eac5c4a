#include "runtime-enforcer/monitor/quick_stops.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/os/registers.h"

namespace cordon::enforcer {
namespace {

// The kernel's own results of an interrupted call. It repeats the first only for a handler with
// SA_RESTART, and the second always.
constexpr int kRestartIfAsked = 512;
constexpr int kRestartAlways = 513;

constexpr unsigned long kSetListenerFlags = _IOW('!', 4, uint64_t);
constexpr uint64_t kWakeOnSameProcessor = 1;

bool HostHasQuickStops() {
  utsname system{};
  // On aarch64 the kernel has chosen EINTR before the tracer sees the signal. A filter around
  // Cordon may hold the one listener that a process can have.
  return kHostArch == Arch::kX86_64 && ::prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED &&
         ::uname(&system) == 0 && ::strverscmp(system.release, "6.6") >= 0;
}

// The command's execve brings the listener, and a `connect` or a `creat` may wait for a peer. The
// monitor makes some renames itself, and before Linux 6.18 a signal can lose such an answer.
bool CanBeQuick(std::string_view call) {
  return !call.starts_with("exec") && !call.starts_with("rename") && call != "connect" &&
         call != "creat";
}

}  // namespace

bool Quicken(std::span<SyscallRule> guards, const SyscallRules& rules) {
  if (rules.fallback.value.action == Action::kLog || !HostHasQuickStops()) return false;
  std::vector<std::string_view> logged;
  for (const SyscallRule& rule : rules.rules) {
    if (rule.verdict.action == Action::kLog) logged.push_back(rule.syscall);
  }
  bool any = false;
  for (SyscallRule& guard : guards) {
    if (!CanBeQuick(guard.syscall) || llvm::is_contained(logged, guard.syscall)) continue;
    guard.verdict = kNotify;
    any = true;
  }
  return any;
}

llvm::Error QuickStops::TakeListener(pid_t process, int descriptor) {
  const UniqueFd handle(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
  listener_.Reset(static_cast<int>(::syscall(SYS_pidfd_getfd, handle.get(), descriptor, 0)));
  if (listener_ ? ::ioctl(listener(), kSetListenerFlags, kWakeOnSameProcessor) == 0
                : errno == ESRCH)
    return llvm::Error::success();
  return SysError("take", "the workload's seccomp listener");
}

llvm::Error QuickStops::OnNotified(llvm::function_ref<bool(pid_t)> has_own_descriptors) {
  CORDON_ASSIGN(const std::optional<Notification> call, ReceiveNotification(listener()));
  if (!call) return llvm::Error::success();
  CallObserver& observer = *context_.observer;
  const pid_t thread = call->thread;
  interrupted_.erase(thread);
  const auto found = repeats_.find(thread);
  Repeat* const repeat = found != repeats_.end() ? &found->second : nullptr;
  if (repeat == nullptr && observer.WatchesOpens(call->probe))
    return HaveRepeated(*call, std::nullopt);

  if (repeat == nullptr || !repeat->admitted) {
    SyscallProbe amended = call->probe;
    CORDON_ASSIGN(const std::optional<int> result, observer.OnCall(thread, amended));
    if (result) return AnswerWith(listener(), *call, result);
    if (amended.args != call->probe.args || (repeat == nullptr && observer.CallMayWait()))
      return HaveRepeated(*call, amended.args);
  }
  if (repeat != nullptr) {
    repeat->stage = Repeat::Stage::kAnswered;
    repeat->is_watched =
        observer.WatchesReturn(thread, [&] { return has_own_descriptors(thread); });
  }
  return AnswerWith(listener(), *call, std::nullopt);
}

// The thread stops on its way out of the kernel, before any of its own code runs.
llvm::Error QuickStops::HaveRepeated(const Notification& call, std::optional<Arguments> admitted) {
  if (::ptrace(PTRACE_INTERRUPT, call.thread, 0, 0) != 0 && errno != ESRCH)
    return SysError("interrupt the thread", std::to_string(call.thread));
  repeats_[call.thread] = {.written = call.probe.args, .admitted = admitted};
  return AnswerWith(listener(), call, kRestartAlways);
}

llvm::Expected<std::optional<__ptrace_request>> QuickStops::OnStatus(pid_t thread, int status) {
  using Stage = Repeat::Stage;
  auto entry = repeats_.extract(thread);
  if (!WIFSTOPPED(status)) interrupted_.erase(thread);
  if (!listener_ || !WIFSTOPPED(status)) return std::nullopt;
  const bool is_call = status >> 8 == kSyscallStop;
  if (status >> 16 == 0 && !is_call) OnSignal(thread);
  if (!entry) return std::nullopt;

  Repeat& repeat = entry.mapped();
  if (repeat.stage == Stage::kInterrupted && status >> 8 == (SIGTRAP | PTRACE_EVENT_STOP << 8)) {
    repeat.stage = Stage::kRestarting;
  } else if (!is_call) {
    return std::nullopt;  // A signal has come between, and the call will start afresh after it.
  } else if (repeat.stage == Stage::kRestarting) {
    if (repeat.admitted && !ChangeArguments(thread, repeat.written, *repeat.admitted) &&
        errno != ESRCH) {
      return SysError("amend the call of", std::to_string(thread));
    }
    repeat.stage = Stage::kEntered;
  } else if (repeat.stage == Stage::kInterrupted) {
    // The call was already being repeated, and this stop at its return has used up the interrupt.
    ::ptrace(PTRACE_INTERRUPT, thread, 0, 0);
  } else {
    CORDON_TRY(OnReturned(thread, repeat));
    return PTRACE_CONT;
  }
  repeats_.insert(std::move(entry));
  return PTRACE_SYSCALL;
}

llvm::Error QuickStops::OnReturned(pid_t thread, const Repeat& repeat) {
  const std::optional<int64_t> result = ReturnedValue(thread);
  if (!result || repeat.stage != Repeat::Stage::kAnswered) return llvm::Error::success();
  if (*result == -kRestartIfAsked) interrupted_[thread] = repeat.admitted.value_or(repeat.written);
  if (!repeat.is_watched) return llvm::Error::success();
  return context_.observer->OnReturned(thread, /*failed=*/*result < 0);
}

void QuickStops::OnSignal(pid_t thread) {
  if (ReturnedValue(thread) != -kRestartIfAsked) return;
  const std::optional<CallRegisters> call = ReadCallRegisters(thread);
  if (!call) return;
  const auto real = interrupted_.find(thread);
  if (real != interrupted_.end() && real->second == call->args) return;
  const SyscallRule* const guard =
      MatchingGuard(context_.spec, {AuditArch(kHostArch), call->number, call->args});
  if (guard != nullptr && Notifies(guard->verdict)) SetReturnedValue(thread, -kRestartAlways);
}

}  // namespace cordon::enforcer
