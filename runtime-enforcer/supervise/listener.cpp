#include "runtime-enforcer/supervise/listener.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "support/unique_fd.h"

namespace cordon::enforcer {

llvm::Error AnswerNotification(int listener, const InterceptContext& context) {
  // ENOENT means that the caller was killed or interrupted, and its call will not run.
  const auto unless = [](int result) {
    if (result == 0 || errno == ENOENT || errno == EINTR)
      return llvm::Error(llvm::Error::success());
    return SysError("answer a call at", "the seccomp listener");
  };
  seccomp_notif call{};
  if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return unless(-1);
  SyscallProbe probe{call.data.arch, static_cast<uint32_t>(call.data.nr)};
  std::ranges::copy(call.data.args, probe.args.begin());

  seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  if (!context.IsOwn(probe)) {
    const Decision decision = Decide(context.spec, probe);
    const auto thread = static_cast<pid_t>(call.pid);
    // The handle is taken before the call is checked to be waiting, so the pid was still its own.
    const UniqueFd process(decision.verdict.action == Action::kKill
                               ? ::open(("/proc/" + std::to_string(thread)).c_str(),
                                        O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                               : -1);
    const bool waiting = ::ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0;
    CORDON_TRY(context.log.Record(thread, probe, decision));
    if (decision.verdict.action == Action::kKill && waiting &&
        ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0) != 0 &&
        errno != ESRCH) {
      return SysError("kill the process of thread", std::to_string(thread));
    }
    if (!LetsRun(decision.verdict.action))
      answer = {.id = call.id, .error = -decision.verdict.error};
  }
  return unless(::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer));
}

}  // namespace cordon::enforcer
