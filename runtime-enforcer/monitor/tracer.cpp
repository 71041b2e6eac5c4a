// ptrace fails with ESRCH once a thread has been killed. That is never an error here: such a thread
// does not go on with its call.
#include "runtime-enforcer/monitor/tracer.h"

#include <linux/kcmp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <unordered_map>

#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/os/registers.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr int kRaisedBySeccomp = 1;  // SYS_SECCOMP in si_code.

llvm::Error Unless(bool done, const char* operation, pid_t thread) {
  if (done || errno == ESRCH) return llvm::Error::success();
  return SysError(operation, std::to_string(thread));
}

llvm::Error Resume(pid_t thread, __ptrace_request how = PTRACE_CONT, intptr_t signal = 0) {
  return Unless(::ptrace(how, thread, 0, signal) == 0, "resume the thread", thread);
}

llvm::Error Answer(pid_t thread, int error) {
  CORDON_TRY(Unless(SkipCall(thread, error), "refuse the call of thread", thread));
  return Resume(thread);
}

// The call that the kernel has just refused by itself.
std::optional<SyscallProbe> RefusedCall(pid_t thread) {
  const std::optional<CallRegisters> call = ReadCallRegisters(thread);
  if (!call) return std::nullopt;
  return SyscallProbe{AuditArch(kHostArch), call->number, call->args};
}

bool ReadCall(pid_t thread, __ptrace_syscall_info& info) {
  return ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) > 0;
}

}  // namespace

bool KillsThreads(const SyscallRules& rules) {
  return rules.fallback.value.action == Action::kKillThread ||
         std::ranges::any_of(rules.rules, [](const SyscallRule& rule) {
           return rule.verdict.action == Action::kKillThread;
         });
}

bool CanTrace() { return ToOptional(ReadFile("/proc/sys/kernel/yama/ptrace_scope", 16)) != "3\n"; }

Tracer::Tracer(const InterceptContext& context)
    : context_(context), only_observed_(LastSyscallNumber(kHostArch) + 1) {
  if (context.observer == nullptr) return;
  const FilterSpec& spec = context.spec;
  std::unordered_map<std::string_view, bool> allowed;
  for (const SyscallRule& guard : spec.guards)
    allowed.emplace(guard.syscall, spec.rules.fallback.value.action == Action::kAllow);
  for (const SyscallRule& rule : spec.rules.rules) {
    const auto found = allowed.find(rule.syscall);
    if (found != allowed.end() && !rule.condition) found->second = true;
  }
  const auto withdraw = [&](const std::vector<SyscallRule>& rules, Action unless) {
    for (const SyscallRule& rule : rules) {
      if (rule.verdict.action != unless) allowed.erase(rule.syscall);
    }
  };
  withdraw(spec.rules.rules, Action::kAllow);
  withdraw(spec.guards, Action::kTrace);
  for (const auto& [name, is_allowed] : allowed) {
    if (const std::optional<uint32_t> number = SyscallNumber(kHostArch, name))
      only_observed_[*number] = is_allowed;
  }
}

llvm::Error Tracer::Attach(pid_t process) {
  intptr_t options = PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD |
                     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  if (KillsThreads(context_.spec.rules)) options |= PTRACE_O_TRACEEXIT;
  if (context_.observer != nullptr) options |= PTRACE_O_TRACEEXEC;
  threads_.insert(process);
  if (::ptrace(PTRACE_SEIZE, process, 0, options) == 0) return llvm::Error::success();
  return MakeError(std::string("cannot trace the workload: ") + std::strerror(errno) +
                   "; a debugger or a sandbox around Cordon may forbid it");
}

llvm::Error Tracer::OnStatus(pid_t thread, int status) {
  const bool was_cloning = cloning_.erase(thread) > 0;
  held_.erase(thread);
  unreported_.erase(thread);
  if (killing_ && WIFSTOPPED(status)) {
    threads_.insert(thread);
    ::kill(thread, SIGKILL);
    return Resume(thread);
  }
  CORDON_ASSIGN(const std::optional<__ptrace_request> how, quick_.OnStatus(thread, status));
  if (how) return Resume(thread, *how);
  if (!WIFSTOPPED(status)) return OnEnded(thread, status);
  const int signal = WSTOPSIG(status);
  switch (status >> 16) {
    case 0:
      if (signal != kSyscallStop) return OnSignal(thread, signal);
      return OnReturned(thread, was_cloning);
    case PTRACE_EVENT_SECCOMP:
      return OnCall(thread);
    case PTRACE_EVENT_EXEC:
      // A thread that executes takes its process's id, and its own is free again.
      if (unsigned long former = 0; ::ptrace(PTRACE_GETEVENTMSG, thread, 0, &former) == 0)
        threads_.erase(static_cast<pid_t>(former));
      threads_.insert(thread);
      if (const int64_t call = CallOf(thread)) calls_[thread] = call;
      CORDON_TRY(context_.observer->OnExecuted(thread));
      return Resume(thread);
    case PTRACE_EVENT_STOP:
      threads_.insert(thread);  // Each new one starts with this stop.
      // Job control's stop lasts until SIGCONT; any other is ptrace's own.
      return Resume(thread, signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN);
    case PTRACE_EVENT_EXIT:
      return OnExit(thread);
    default:  // A fork or a clone.
      OnNewTask(thread, /*is_thread=*/status >> 16 == PTRACE_EVENT_CLONE);
      return Resume(thread);
  }
}

void Tracer::OnNewTask(pid_t parent, bool is_thread) {
  unsigned long message = 0;
  if (::ptrace(PTRACE_GETEVENTMSG, parent, 0, &message) != 0) return;
  const auto child = static_cast<pid_t>(message);
  if (!threads_.contains(child) && ::kill(child, 0) == 0) unreported_.insert(child);
  if (const int64_t call = is_thread ? 0 : CallOf(child)) calls_[child] = call;
}

llvm::Error Tracer::OnEnded(pid_t thread, int status) {
  threads_.erase(thread);
  const auto marked = calls_.extract(thread);
  if (marked.empty() || killing_ || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
    return llvm::Error::success();
  return TellOfHit(context_.session, &HitWatcher::OnKilled, {.call = marked.mapped()});
}

llvm::Error Tracer::OnCall(pid_t thread) {
  __ptrace_syscall_info info{};
  if (!ReadCall(thread, info)) return Unless(false, "read the call of thread", thread);
  if (info.op != PTRACE_SYSCALL_INFO_SECCOMP) return Resume(thread);  // Killed, and on its way out.
  SyscallProbe probe{info.arch, static_cast<uint32_t>(info.seccomp.nr)};
  std::ranges::copy(info.seccomp.args, probe.args.begin());
  if (const int listener = static_cast<int>(probe.args[4]);
      context_.IsOwn(probe) && listener >= 0 && quick_.listener() < 0) {
    CORDON_TRY(quick_.TakeListener(thread, listener));
  }
  if (context_.IsOwn(probe) ||
      (probe.audit_arch == AuditArch(kHostArch) && probe.number < only_observed_.size() &&
       only_observed_[probe.number])) {
    return Proceed(thread, probe);
  }

  const Decision decision = Decide(context_.spec, probe);
  switch (decision.verdict.action) {
    case Action::kTrace:
      if (const Decision own = Decide(context_.spec.rules, context_.spec.arch, probe);
          own.verdict.action == Action::kLog) {
        CORDON_TRY(context_.log.Record(thread, probe, own));
      }
      return Proceed(thread, probe);
    case Action::kLog:
      CORDON_TRY(context_.log.Record(thread, probe, decision));
      return Resume(thread);
    case Action::kAsk:
      return Hold(thread, probe, decision);
    case Action::kAllow:  // The workload's own filter asked for a tracer, and it has none.
      return Answer(thread, ENOSYS);
    default:
      CORDON_TRY(
          Unless(SkipCall(thread, decision.verdict.error), "refuse the call of thread", thread));
      CORDON_TRY(context_.log.Record(thread, probe, decision));
      if (decision.verdict.action != Action::kKill) return Resume(thread);
      return Unless(::kill(thread, SIGKILL) == 0, "kill the process of thread", thread);
  }
}

llvm::Error Tracer::OnNotified() {
  return quick_.OnNotified([this](pid_t thread) { return HasOwnDescriptors(thread); });
}

llvm::Error Tracer::Proceed(pid_t thread, const SyscallProbe& probe) {
  if (probe.number == SYS_clone3 || IsFork(probe)) {
    cloning_.insert(thread);
    return Resume(thread, PTRACE_SYSCALL);
  }
  SyscallProbe amended = probe;
  if (context_.observer != nullptr) {
    CORDON_ASSIGN(const std::optional<int> result, context_.observer->OnCall(thread, amended));
    if (result) return Answer(thread, *result);
  }
  if (context_.amender != nullptr) {
    const int error = context_.amender->Amend(thread, amended, CallAmender::Means::kRewrite);
    if (error != CallAmender::kProceed) return Answer(thread, error);
  }
  CORDON_TRY(
      Unless(ChangeArguments(thread, probe.args, amended.args), "amend the call of", thread));
  const std::optional<int> error =
      context_.broker ? context_.broker(thread, amended) : std::nullopt;
  if (error) return Answer(thread, *error);
  const bool is_watched =
      context_.observer != nullptr &&
      context_.observer->WatchesReturn(thread, [&] { return HasOwnDescriptors(thread); });
  return Resume(thread, is_watched ? PTRACE_SYSCALL : PTRACE_CONT);
}

// While such a thread is stopped, nobody can use or close what it has opened.
bool Tracer::HasOwnDescriptors(pid_t thread) const {
  constexpr size_t kMostCompared = 256;
  const auto is_apart = [&](pid_t other) {
    return other == thread || ::syscall(SYS_kcmp, thread, other, KCMP_FILES, 0, 0) > 0;
  };
  return threads_.size() <= kMostCompared && std::ranges::all_of(threads_, is_apart) &&
         std::ranges::all_of(unreported_, is_apart);
}

llvm::Error Tracer::Hold(pid_t thread, const SyscallProbe& probe, const Decision& decision) {
  const uint64_t question = held_[thread] = ++questions_;
  return context_.Ask(thread, probe, decision, [this, thread, probe, question](int error) {
    const auto found = held_.find(thread);
    if (found == held_.end() || found->second != question)
      return llvm::Error(llvm::Error::success());
    held_.erase(found);
    return error == 0 ? Proceed(thread, probe) : Answer(thread, error);
  });
}

void Tracer::KillAll() {
  if (std::exchange(killing_, true)) return;
  // An id is ours until we have waited for it, so none of these can be a stranger's.
  for (const pid_t thread : threads_) ::kill(thread, SIGKILL);
}

llvm::Error Tracer::OnReturned(pid_t thread, bool was_cloning) {
  __ptrace_syscall_info info{};
  if (!ReadCall(thread, info) || info.op != PTRACE_SYSCALL_INFO_EXIT) return Resume(thread);
  const bool failed = info.exit.is_error != 0;
  if (!was_cloning) CORDON_TRY(context_.observer->OnReturned(thread, failed));
  if (was_cloning && info.exit.rval == -EAGAIN)
    CORDON_TRY(TellOfHit(context_.session, &HitWatcher::OnForkRefused, CallerOf(thread)));
  if (!was_cloning || failed) return Resume(thread);
  // Such a child's refused calls fail with ENOSYS, but nobody would journal them.
  return MakeError("the run was ended at a clone3 with CLONE_UNTRACED: " +
                   std::string(GuardReason("clone3")));
}

llvm::Error Tracer::OnSignal(pid_t thread, int signal) {
  siginfo_t info{};
  if (signal == SIGSYS && ::ptrace(PTRACE_GETSIGINFO, thread, 0, &info) == 0 &&
      info.si_code == kRaisedBySeccomp) {
    CORDON_TRY(RecordIfDecided(thread, Action::kTrap));
  }
  if (signal == SIGXFSZ)
    CORDON_TRY(TellOfHit(context_.session, &HitWatcher::OnFileTooLarge, CallerOf(thread)));
  return Resume(thread, PTRACE_CONT, signal);
}

llvm::Error Tracer::OnExit(pid_t thread) {
  unsigned long message = 0;
  if (::ptrace(PTRACE_GETEVENTMSG, thread, 0, &message) == 0) {
    const int status = static_cast<int>(message);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
      CORDON_TRY(RecordIfDecided(thread, Action::kKillThread));
  }
  return Resume(thread);
}

// SIGSYS has other senders, so it counts only if the policy does answer this call with it.
llvm::Error Tracer::RecordIfDecided(pid_t thread, Action action) {
  const std::optional<SyscallProbe> probe = RefusedCall(thread);
  if (!probe) return llvm::Error::success();
  const Decision decision = Decide(context_.spec, *probe);
  if (decision.verdict.action != action) return llvm::Error::success();
  return context_.log.Record(thread, *probe, decision);
}

}  // namespace cordon::enforcer
