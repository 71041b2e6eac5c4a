#include "runtime-enforcer/monitor/listener.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "support/unique_fd.h"

namespace cordon::enforcer {

namespace {

// ENOENT means that the caller was killed or interrupted, and its call will not run.
llvm::Error UnlessAnswered(int result) {
  if (result == 0 || errno == ENOENT || errno == EINTR) return llvm::Error::success();
  return SysError("answer a call at", "the seccomp listener");
}

llvm::Error Proceed(int listener, const Notification& call, CallAmender* amender) {
  SyscallProbe probe = call.probe;
  const int error = amender == nullptr
                        ? CallAmender::kProceed
                        : amender->Amend(call.thread, probe, CallAmender::Means::kAnswerOnly);
  return AnswerWith(listener, call,
                    error == CallAmender::kProceed ? std::nullopt : std::optional(error));
}

}  // namespace

llvm::Expected<std::optional<Notification>> ReceiveNotification(int listener) {
  seccomp_notif call{};
  if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) {
    CORDON_TRY(UnlessAnswered(-1));
    return std::nullopt;
  }
  SyscallProbe probe{call.data.arch, static_cast<uint32_t>(call.data.nr)};
  std::ranges::copy(call.data.args, probe.args.begin());
  return Notification{call.id, static_cast<pid_t>(call.pid), probe};
}

llvm::Error AnswerWith(int listener, const Notification& call, std::optional<int> error) {
  seccomp_notif_resp answer{.id = call.id, .error = -error.value_or(0)};
  if (!error) answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  return UnlessAnswered(::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer));
}

llvm::Error AnswerNotification(int listener, const InterceptContext& context) {
  CORDON_ASSIGN(const std::optional<Notification> received, ReceiveNotification(listener));
  if (!received) return llvm::Error::success();
  const Notification& call = *received;
  const SyscallProbe& probe = call.probe;
  const pid_t thread = call.thread;

  if (context.IsOwn(probe)) return AnswerWith(listener, call, std::nullopt);
  const Decision decision = Decide(context.spec, probe);
  if (decision.verdict.action == Action::kAsk) {
    return context.Ask(thread, probe, decision, [=, amender = context.amender](int error) {
      return error == 0 ? Proceed(listener, call, amender) : AnswerWith(listener, call, error);
    });
  }
  if (decision.verdict.action == Action::kTrace) {
    if (const Decision own = Decide(context.spec.rules, context.spec.arch, probe);
        own.verdict.action == Action::kLog) {
      CORDON_TRY(context.log.Record(thread, probe, own));
    }
    return Proceed(listener, call, context.amender);
  }
  // The handle is taken before the call is checked to be waiting, so the pid was still its own.
  const UniqueFd process(
      decision.verdict.action == Action::kKill
          ? ::open(("/proc/" + std::to_string(thread)).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)
          : -1);
  const bool waiting = ::ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0;
  CORDON_TRY(context.log.Record(thread, probe, decision));
  if (decision.verdict.action == Action::kKill && waiting &&
      ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0) != 0 && errno != ESRCH) {
    return SysError("kill the process of thread", std::to_string(thread));
  }
  if (LetsRun(decision.verdict.action)) return AnswerWith(listener, call, std::nullopt);
  return AnswerWith(listener, call, decision.verdict.error != 0 ? decision.verdict.error : EPERM);
}

}  // namespace cordon::enforcer
