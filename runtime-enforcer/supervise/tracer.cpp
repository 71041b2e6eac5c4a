// ptrace fails with ESRCH once a thread has been killed. That is never an error here: such a thread
// does not go on with its call.
#include "runtime-enforcer/supervise/tracer.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "runtime-enforcer/supervise/guards.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr int kSyscallStop = SIGTRAP | 0x80;
constexpr int kRaisedBySeccomp = 1;  // SYS_SECCOMP in si_code.

llvm::Error Unless(bool done, const char* operation, pid_t thread) {
  if (done || errno == ESRCH) return llvm::Error::success();
  return SysError(operation, std::to_string(thread));
}

llvm::Error Resume(pid_t thread, __ptrace_request how = PTRACE_CONT, intptr_t signal = 0) {
  return Unless(::ptrace(how, thread, 0, signal) == 0, "resume the thread", thread);
}

template <typename T>
bool Transfer(__ptrace_request request, pid_t thread, intptr_t set, T& value) {
  iovec data{&value, sizeof value};
  return ::ptrace(request, thread, set, &data) == 0;
}

// Has the stopped call return an error without running.
bool Skip(pid_t thread, int error) {
#if defined(__x86_64__)
  // One register at a time: a 32-bit task's register set has another layout.
  return ::ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, orig_rax), -1L) == 0 &&
         ::ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), -long{error}) == 0;
#else
  int number = -1;
  user_regs_struct registers{};
  if (!Transfer(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, number) ||
      !Transfer(PTRACE_GETREGSET, thread, NT_PRSTATUS, registers)) {
    return false;
  }
  registers.regs[0] = -long{error};
  return Transfer(PTRACE_SETREGSET, thread, NT_PRSTATUS, registers);
#endif
}

// The call that the kernel has just refused by itself.
std::optional<SyscallProbe> RefusedCall(pid_t thread) {
  user_regs_struct r{};
  if (!Transfer(PTRACE_GETREGSET, thread, NT_PRSTATUS, r)) return std::nullopt;
#if defined(__x86_64__)
  return SyscallProbe{AuditArch(kHostArch),
                      static_cast<uint32_t>(r.orig_rax),
                      {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
#else
  return SyscallProbe{AuditArch(kHostArch),
                      static_cast<uint32_t>(r.regs[8]),
                      {r.regs[0], r.regs[1], r.regs[2], r.regs[3], r.regs[4], r.regs[5]}};
#endif
}

bool ReadCall(pid_t thread, __ptrace_syscall_info& info) {
  return ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info) > 0;
}

bool KillsThreads(const SyscallRules& rules) {
  return rules.fallback.value.action == Action::kKillThread ||
         std::ranges::any_of(rules.rules, [](const SyscallRule& rule) {
           return rule.verdict.action == Action::kKillThread;
         });
}

}  // namespace

bool CanTrace() {
  llvm::Expected<std::string> scope = ReadFile("/proc/sys/kernel/yama/ptrace_scope", 16);
  if (scope) return *scope != "3\n";
  llvm::consumeError(scope.takeError());
  return true;
}

llvm::Error Tracer::Attach(pid_t process) {
  intptr_t options = PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD |
                     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  if (KillsThreads(context_.spec.rules)) options |= PTRACE_O_TRACEEXIT;
  if (::ptrace(PTRACE_SEIZE, process, 0, options) == 0) return llvm::Error::success();
  return MakeError(std::string("cannot trace the workload: ") + std::strerror(errno) +
                   "; a debugger or a sandbox around Cordon may forbid it");
}

llvm::Error Tracer::OnStatus(pid_t thread, int status) {
  const bool was_cloning = cloning_.erase(thread) > 0;
  if (!WIFSTOPPED(status)) return llvm::Error::success();
  const int signal = WSTOPSIG(status);
  switch (status >> 16) {
    case 0:
      if (signal != kSyscallStop) return OnSignal(thread, signal);
      return was_cloning ? OnCloneReturned(thread) : Resume(thread);
    case PTRACE_EVENT_SECCOMP:
      return OnCall(thread);
    case PTRACE_EVENT_STOP:  // Job control's stop lasts until SIGCONT; any other is ptrace's own.
      return Resume(thread, signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN);
    case PTRACE_EVENT_EXIT:
      return OnExit(thread);
    default:
      return Resume(thread);
  }
}

llvm::Error Tracer::OnCall(pid_t thread) {
  __ptrace_syscall_info info{};
  if (!ReadCall(thread, info)) return Unless(false, "read the call of thread", thread);
  if (info.op != PTRACE_SYSCALL_INFO_SECCOMP) return Resume(thread);  // Killed, and on its way out.
  SyscallProbe probe{info.arch, static_cast<uint32_t>(info.seccomp.nr)};
  std::ranges::copy(info.seccomp.args, probe.args.begin());
  if (context_.IsOwn(probe)) return Resume(thread);

  const Decision decision = Decide(context_.spec, probe);
  switch (decision.verdict.action) {
    case Action::kTrace:
      if (const Decision own = Decide(context_.spec.rules, context_.spec.arch, probe);
          own.verdict.action == Action::kLog) {
        CORDON_TRY(context_.log.Record(thread, probe, own));
      }
      cloning_.insert(thread);
      return Resume(thread, PTRACE_SYSCALL);
    case Action::kLog:
      CORDON_TRY(context_.log.Record(thread, probe, decision));
      return Resume(thread);
    case Action::kAllow:  // The workload's own filter asked for a tracer, and it has none.
      CORDON_TRY(Unless(Skip(thread, ENOSYS), "refuse the call of thread", thread));
      return Resume(thread);
    default:
      CORDON_TRY(Unless(Skip(thread, decision.verdict.error), "refuse the call of thread", thread));
      CORDON_TRY(context_.log.Record(thread, probe, decision));
      if (decision.verdict.action != Action::kKill) return Resume(thread);
      return Unless(::kill(thread, SIGKILL) == 0, "kill the process of thread", thread);
  }
}

llvm::Error Tracer::OnCloneReturned(pid_t thread) {
  __ptrace_syscall_info info{};
  if (!ReadCall(thread, info) || info.op != PTRACE_SYSCALL_INFO_EXIT || info.exit.is_error != 0)
    return Resume(thread);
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
  CORDON_TRY(context_.session.Each(&Service::OnSignal, thread, signal));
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
