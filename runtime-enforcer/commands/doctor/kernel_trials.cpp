#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstring>

#include "runtime-enforcer/commands/doctor/trials.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/sandbox/tripwire_mounts.h"
#include "runtime-enforcer/sandbox/user_namespaces.h"
#include "support/child_process.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

llvm::Error Cannot(const std::string& deed) {
  return MakeError("cannot " + deed + ": " + std::strerror(errno));
}

// Fails with the errno of the step that was refused. AppArmor allows the first step.
llvm::Error EnterNamespaces() {
  CORDON_TRY(EnterOwnNamespaces());
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                CLONE_NEWUTS | CLONE_NEWCGROUP) != 0) {
    return SysError("unshare", "");
  }
  return llvm::Error::success();
}

// Diagnoses a failure in this process, where the host's own sysctls and user ids are visible.
llvm::Error TryUserNamespaces() {
  const auto enter = [] { return ErrnoOf(EnterNamespaces()); };
  CORDON_ASSIGN(ChildProcess child, ChildProcess::Fork(enter));
  CORDON_ASSIGN(const ChildExit exit, child.Wait());
  if (exit.ok()) return llvm::Error::success();
  const int error = exit.ShellCode() == 128 + SIGSYS ? EPERM : exit.ShellCode();
  return MakeError(std::string("cannot make namespaces: ") + std::strerror(error) +
                   WhyNoUserNamespaces(error));
}

llvm::Error TrySeccomp() {
  std::array<sock_filter, 4> code = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0) {
    return Cannot("load a filter");
  }
  if (::getsid(0) < 0 && errno == EDOM) return llvm::Error::success();
  return MakeError("a filter was loaded, and did not refuse a call");
}

llvm::Error TryLandlock() {
  if (LandlockAbi() == 0) return Cannot("use Landlock");
  const uint64_t read_folder = 1 << 3;  // LANDLOCK_ACCESS_FS_READ_DIR, granted nowhere.
  const long ruleset = ::syscall(SYS_landlock_create_ruleset, &read_folder, sizeof read_folder, 0);
  if (ruleset < 0 || ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::syscall(SYS_landlock_restrict_self, ruleset, 0) != 0) {
    return Cannot("apply a Landlock ruleset");
  }
  if (::open("/", O_RDONLY | O_CLOEXEC) < 0 && errno == EACCES) return llvm::Error::success();
  return MakeError("a Landlock ruleset was applied, and did not refuse a folder");
}

llvm::Error TryPtrace() {
  if (!CanTrace()) {
    return MakeError(
        "kernel.yama.ptrace_scope is 3; set it to 1 in /etc/sysctl.d and reboot, or pass "
        "--accept-missing ptrace");
  }
  CORDON_ASSIGN(const ChildProcess child, ChildProcess::Fork([] { return ::pause(); }));
  if (::ptrace(PTRACE_SEIZE, child.pid(), 0, PTRACE_O_TRACESECCOMP) != 0)
    return Cannot("trace a child");
  return llvm::Error::success();
}

}  // namespace

void TryKernel(Findings& findings) {
  findings.push_back(Judge("user-namespaces", TryUserNamespaces(), "nested, with mounts",
                           "boot a kernel with CONFIG_USER_NS"));
  findings.push_back(Judge("seccomp", RunInChild(TrySeccomp), "a filter refused a call",
                           "boot a kernel with CONFIG_SECCOMP_FILTER"));
  findings.push_back(Judge("landlock", RunInChild(TryLandlock),
                           "ABI " + std::to_string(LandlockAbi()),
                           "boot Linux 5.13 or later with landlock in its `lsm=` list, and let any "
                           "container around Cordon make Landlock's calls"));
  findings.push_back(Judge("ptrace", RunInChild(TryPtrace), "a child was traced",
                           "set kernel.yama.ptrace_scope to 1 or 0, and run Cordon outside any "
                           "debugger or sandbox that forbids ptrace"));
  findings.push_back(
      Judge("tripwire", TryTripwire(), "a look at a file does not stop the workload",
            "use Linux 6.11 or later with user namespaces, and let this user open /dev/fuse"));
  if (Finding& tripwire = findings.back(); tripwire.status == Finding::Status::kMissing) {
    tripwire.status = Finding::Status::kPartial;
    tripwire.detail = "each look at a file stops the workload, which is slower: " + tripwire.detail;
  }
}

}  // namespace cordon::enforcer
