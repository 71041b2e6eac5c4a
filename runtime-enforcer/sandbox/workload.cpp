#include "runtime-enforcer/sandbox/workload.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/landlock.h"

namespace cordon::enforcer {
namespace {

constexpr unsigned kWaitKillably = 1 << 5;  // SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, Linux 5.19.

// The index of the first candidate that can be executed, as a shell would choose, or -1.
int FindCommand(const std::vector<std::string>& candidates) {
  int error = ENOENT;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const char* const path = candidates[i].c_str();
    struct stat status;
    if (::stat(path, &status) != 0) {
      if (errno != ENOENT && errno != ENOTDIR) error = errno;
    } else if (!S_ISREG(status.st_mode)) {
      error = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    } else if (::faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) != 0) {
      error = errno;
    } else {
      return static_cast<int>(i);
    }
  }
  errno = error;
  return -1;
}

// If the host pipes core dumps to a program, the kernel ignores every limit except exactly 1. That
// limit is also too small for a core file. A hard limit of 0 cannot be raised to 1.
bool ForbidCoreDumps() {
  const rlimit one{1, 1};
  const rlimit zero{0, 0};
  return ::setrlimit(RLIMIT_CORE, &one) == 0 || ::setrlimit(RLIMIT_CORE, &zero) == 0;
}

bool LoadFilter(const LaunchSpec& spec, Handoff& handoff) {
  static_assert(sizeof(BpfInstruction) == sizeof(sock_filter));
  const sock_fprog program{
      static_cast<uint16_t>(spec.filter.size()),
      reinterpret_cast<sock_filter*>(const_cast<BpfInstruction*>(spec.filter.data()))};
  const auto load = [&](unsigned flags) {
    return static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
  };
  if (spec.mode != FilterMode::kNotified && !spec.has_quick_stops) return load(0) == 0;
  int listener = load(SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillably);
  if (listener < 0 && errno == EINVAL) listener = load(SECCOMP_FILTER_FLAG_NEW_LISTENER);
  handoff.listener = listener;
  return listener >= 0;
}

LaunchFailure Execute(const ChildContext& context, Handoff& handoff, int terminal) {
  const LaunchSpec& spec = context.spec;
  // A group of its own, with init as its parent, is not orphaned, so that Ctrl-Z can stop it.
  if (::setpgid(0, 0) != 0 || (terminal >= 0 && ::tcsetpgrp(terminal, ::getpid()) != 0)) {
    return {LaunchStep::kTerminal};
  }
  if (spec.new_keyring && ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) < 0 &&
      errno != ENOSYS) {
    return {LaunchStep::kStartWorkload};
  }
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return {LaunchStep::kCapabilities};
  // Skip the host's own root, which the workload must not be able to list.
  const auto granted = std::span(spec.mounts).subspan(spec.has_namespaces ? 0 : 1);
  if (spec.landlock_abi > 0 && !ApplyLandlock(granted, spec.landlock_abi))
    return {LaunchStep::kLandlock};
  if (!KeepOnlyCapabilities(spec.capabilities)) return {LaunchStep::kCapabilities};
  if (::chdir(spec.workdir.value.c_str()) != 0) return {LaunchStep::kWorkdir};

  const int found = FindCommand(spec.candidates);
  const LaunchFailure not_found{LaunchStep::kFindCommand};
  if (found < 0 && spec.mode != FilterMode::kTraced) return not_found;
  const char* const path = found < 0 ? "" : spec.candidates[found].c_str();
  {
    const UniqueFd executable(::open(path, O_RDONLY | O_CLOEXEC));
    char go = 0;
    if (!Send(context.channel, {Message::Kind::kWorkloadReady, found}, executable.get()) ||
        ::read(context.start_gate, &go, 1) != 1) {
      return {LaunchStep::kStartWorkload};
    }
  }

  if (!ForbidCoreDumps()) return {LaunchStep::kStartWorkload};
  if (spec.max_files) {
    const rlimit files{*spec.max_files, *spec.max_files};
    if (::setrlimit(RLIMIT_NOFILE, &files) != 0) return {LaunchStep::kLimitFiles};
  }
  if (const LaunchStatus failure = RunHooks(spec, ChildHook::When::kWorkload)) return *failure;
  ::sigprocmask(SIG_SETMASK, &spec.signal_mask, nullptr);
  if (!LoadFilter(spec, handoff)) return {LaunchStep::kFilter};
  // The tracer takes the listener while the execve is stopped.
  const int listener = handoff.listener;
  if (found < 0) {
    handoff.failure = not_found;
    handoff.failed = true;
    // Tries each path so that the monitor sees it, and can tell whether a rule is the cause. The
    // arguments are unreadable, so none of these calls can succeed.
    for (const std::string& candidate : spec.candidates)
      ::syscall(SYS_execve, candidate.c_str(), 1, 1, 0, listener, context.cookie);
    return not_found;
  }
  ::syscall(SYS_execve, path, context.argv.data(), context.envp.data(), 0, listener,
            context.cookie);
  return {LaunchStep::kExecute};
}

}  // namespace

bool KeepOnlyCapabilities(uint64_t capabilities) {
  const auto kept = [&](unsigned number) { return ((capabilities >> number) & 1) != 0; };
  // The bounding set is what restricts root, which would otherwise regain every capability at
  // execve.
  for (unsigned number = 0; number < 64; ++number) {
    if (kept(number) || ::prctl(PR_CAPBSET_DROP, number, 0, 0, 0) == 0) continue;
    // Past the kernel's last capability; or an ordinary user at level `process`, who has none and
    // under no_new_privs gains none.
    if (errno == EINVAL || errno == EPERM) break;
    return false;
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto low = static_cast<uint32_t>(capabilities);
  const auto high = static_cast<uint32_t>(capabilities >> 32);
  const std::array<__user_cap_data_struct, 2> sets = {{{low, low, low}, {high, high, high}}};
  if (::syscall(SYS_capset, &header, sets.data()) != 0) return false;
  // The ambient set carries the capabilities through an ordinary user's execve.
  for (unsigned number = 0; number < 64; ++number) {
    if (kept(number) && ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) != 0)
      return false;
  }
  return true;
}

void BecomeWorkload(const ChildContext& context, Handoff& handoff, int terminal) {
  handoff.failure = Execute(context, handoff, terminal);
  handoff.failed = true;
  ::syscall(SYS_exit_group, 127, 0, 0, 0, -1, context.cookie);
  __builtin_trap();  // The policy refused even the exit call.
}

}  // namespace cordon::enforcer
