// To gVisor, the caller's files belong to user 0. So the workload is user 0 too, in a user
// namespace that shows it under the id that it would have at level `namespace`. Its capabilities
// count only there, which keeps it from gVisor's mounts, its own limits and init.
#include "runtime-enforcer/inside/gvisor_init/start.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "support/c_strings.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr uid_t kInitUser = 1;

bool SetCapabilities(uint64_t set) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto low = static_cast<uint32_t>(set);
  const auto high = static_cast<uint32_t>(set >> 32);
  const std::array<__user_cap_data_struct, 2> sets = {{{low, low, 0}, {high, high, 0}}};
  return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

bool WriteFile(const char* path, const std::string& text) {
  const UniqueFd file(::open(path, O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) == std::ssize(text);
}

bool TakeIdentity(const InitPlan& plan) {
  if (::unshare(CLONE_NEWUSER) != 0) return false;
  WriteFile("/proc/self/setgroups", "deny");  // Not every gVisor has it.
  if (!WriteFile("/proc/self/uid_map", std::to_string(plan.user) + " 0 1\n") ||
      !WriteFile("/proc/self/gid_map", std::to_string(plan.group) + " 0 1\n")) {
    return false;
  }
  for (unsigned number = 0; number < 64; ++number) {
    if ((plan.capabilities >> number & 1) != 0 || ::prctl(PR_CAPBSET_DROP, number, 0, 0, 0) == 0)
      continue;
    if (errno != EINVAL) return false;
    break;  // Past gVisor's last capability.
  }
  return SetCapabilities(plan.capabilities) && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

bool Lower(__rlimit_resource resource, uint64_t most) {
  rlimit limit{};
  if (most == kNoLimit) return true;
  if (::getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = limit.rlim_max = std::min<uint64_t>(most, limit.rlim_max);
  return ::setrlimit(resource, &limit) == 0;
}

bool TakeStreams(const InitPlan& plan, const std::vector<UniqueFd>& streams) {
  // Standard input comes last, because it may be the terminal that the others are copied from.
  for (int stream = STDERR_FILENO; stream >= 0; --stream) {
    const bool is_terminal = (plan.terminal_streams >> stream & 1) != 0;
    if (::dup2(is_terminal ? STDIN_FILENO : streams[stream].get(), stream) < 0) return false;
  }
  return true;
}

// Returns only on failure, with errno set.
Step Execute(const InitPlan& plan, const std::vector<UniqueFd>& streams, int gate) {
  if (::setpgid(0, 0) != 0 ||
      (plan.terminal_streams != 0 && ::tcsetpgrp(STDIN_FILENO, ::getpid()) != 0)) {
    return Step::kTerminal;
  }
  if (!TakeStreams(plan, streams)) return Step::kSetUp;
  if (!TakeIdentity(plan)) return Step::kIdentity;
  if (::chdir(plan.workdir.c_str()) != 0) return Step::kWorkdir;
  // gVisor goes on counting init among user 0's threads.
  const uint64_t threads = plan.max_threads == kNoLimit ? kNoLimit : plan.max_threads + 1;
  if (!Lower(RLIMIT_NOFILE, plan.max_files) || !Lower(RLIMIT_FSIZE, plan.max_file_size) ||
      !Lower(RLIMIT_NPROC, threads)) {
    return Step::kLimits;
  }
  // These are never freed, because that could need a syscall that the filter refuses.
  static const std::vector<char*> argv = CStrings(plan.argv);
  static const std::vector<char*> envp = CStrings(plan.env);
  sigset_t none;
  ::sigemptyset(&none);
  if (char go = 0; ::read(gate, &go, 1) != 1 || ::sigprocmask(SIG_SETMASK, &none, nullptr) != 0)
    return Step::kSetUp;
  const sock_fprog filter{static_cast<uint16_t>(plan.filter.size() / sizeof(sock_filter)),
                          reinterpret_cast<sock_filter*>(const_cast<char*>(plan.filter.data()))};
  if (::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) != 0) return Step::kFilter;
  for (const std::string& program : plan.programs)
    ::execve(program.c_str(), argv.data(), envp.data());
  return Step::kExecute;
}

bool BecomeAnotherUser() {
  return ::prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 &&
         ::setresuid(kInitUser, kInitUser, kInitUser) == 0 &&
         SetCapabilities(1U << CAP_DAC_OVERRIDE | 1U << CAP_KILL | 1U << CAP_SYS_PTRACE |
                         1U << CAP_SYS_RESOURCE) &&
         ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}

// Also removes the devices and links in it. No policy can mount there.
bool RemoveDeviceFolder(const char* path) {
  DIR* const list = ::opendir(path);
  if (list == nullptr) return errno == ENOENT;
  while (const dirent* const entry = ::readdir(list)) ::unlinkat(::dirfd(list), entry->d_name, 0);
  ::closedir(list);
  return ::rmdir(path) == 0;
}

}  // namespace

bool TidyDevices(const InitPlan& plan) {
  const auto gone = [](int result) { return result == 0 || errno == ENOENT; };
  const auto close_folder = [](const char* path) {
    return ::chmod(path, 0755) == 0 && ::chown(path, kInitUser, kInitUser) == 0;
  };
  return RemoveDeviceFolder("/dev/net") && RemoveDeviceFolder("/dev/char") &&
         gone(::unlink("/dev/fuse")) && (plan.has_shared_memory || gone(::rmdir("/dev/shm"))) &&
         close_folder("/dev/cordon") && close_folder("/dev");
}

pid_t StartCommand(const InitPlan& plan, const std::vector<UniqueFd>& streams, Failure& failure) {
  std::array<int, 2> ends{-1, -1};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child == 0) {
    const Step step = Execute(plan, streams, ends[0]);
    failure = {step, errno};
    ::_exit(127);
  }
  const UniqueFd gate(ends[0]);
  const UniqueFd opener(ends[1]);
  intptr_t options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
                     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  if (plan.reports_exits) options |= PTRACE_O_TRACEEXIT;
  if (child > 0 && BecomeAnotherUser() && ::ptrace(PTRACE_SEIZE, child, 0, options) == 0 &&
      ::write(opener.get(), "!", 1) == 1) {
    return child;
  }
  if (failure.error == 0) failure = {Step::kTrace, errno};
  return -1;
}

}  // namespace cordon::enforcer::gvisor
