#include "runtime-enforcer/levels/microvm/helper_filters.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/guards.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// `names` are calls and groups, between spaces.
void Allow(SyscallRules& rules, llvm::StringRef names, const SharedCondition& condition = nullptr) {
  for (const llvm::StringRef name : llvm::split(names, ' ')) {
    const std::array<std::string_view, 1> alone = {name};
    for (const std::string_view call :
         StartsWith(name, "@") ? SyscallGroup(name.substr(1)) : std::span(alone)) {
      rules.rules.push_back({std::string(call), {Action::kAllow}, condition});
    }
  }
}

SyscallRules Common() {
  SyscallRules rules;
  rules.rules.push_back({"clone3", {Action::kDeny, ENOSYS}});
  Allow(rules, "clone",
        OneOf(0, {0},
              CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                  CLONE_NEWPID | CLONE_NEWNET));
  return rules;
}

}  // namespace

FilterSpec PorterFilter() {
  SyscallRules rules = Common();
  Allow(rules, "execve arch_prctl set_tid_address set_robust_list rseq getrandom prlimit64 futex");
  Allow(rules, "brk mmap mprotect mremap munmap madvise exit_group restart_syscall");
  Allow(rules, "@file-io accept4 poll ppoll clock_gettime clock_nanosleep time");
  Allow(rules, "epoll_create1 epoll_ctl epoll_pwait");
  Allow(rules, "getpid gettid kill tgkill rt_sigprocmask signalfd4");
  Allow(rules, "landlock_create_ruleset landlock_add_rule landlock_restrict_self");
  Allow(rules, "mknodat");  // Without a capability it cannot make a device.
  Allow(rules, "ioctl", OneOf(1, {TCGETS, TIOCGWINSZ}));
  Allow(rules, "prctl", OneOf(0, {PR_SET_DUMPABLE}));
  return {.rules = std::move(rules)};
}

FilterSpec VmmFilter() {
  SyscallRules rules = Common();
  Allow(rules, "@file-io @memory @process @signals @time @events @sockets");
  Allow(rules, "seccomp prctl");
  Allow(rules, "ioctl", Negated(OneOf(1, {TIOCSTI, TIOCLINUX})));
  Allow(rules, "socket socketpair", OneOf(0, {AF_UNIX}));
  return {.rules = std::move(rules)};
}

}  // namespace cordon::enforcer
