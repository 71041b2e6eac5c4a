// The filter is a plain list, written out here: compiling one would cost each start more than the
// rest of the gateway's set-up.
#include "runtime-enforcer/confined/gateway/confine.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "runtime-enforcer/sandbox/landlock.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArch = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kArch = AUDIT_ARCH_AARCH64;
#endif

constexpr auto kAllowedCalls = std::to_array<uint32_t>({
#ifdef SYS_poll
    SYS_poll,         SYS_epoll_wait,
#endif
    SYS_accept4,      SYS_brk,         SYS_clock_gettime,   SYS_close,       SYS_connect,
    SYS_epoll_ctl,    SYS_epoll_pwait, SYS_exit_group,      SYS_fstat,       SYS_futex,
    SYS_getpeername,  SYS_getpid,      SYS_getrandom,       SYS_getsockname, SYS_getsockopt,
    SYS_gettimeofday, SYS_lseek,       SYS_madvise,         SYS_mmap,        SYS_mremap,
    SYS_munmap,       SYS_newfstatat,  SYS_pipe2,           SYS_ppoll,       SYS_read,
    SYS_recvfrom,     SYS_recvmsg,     SYS_restart_syscall, SYS_sendmsg,     SYS_sendto,
    SYS_setsockopt,   SYS_shutdown,    SYS_splice,          SYS_wait4,       SYS_write,
    SYS_writev,       SYS_sched_yield});

class Filter {
 public:
  Filter() {
    Load(offsetof(seccomp_data, arch));
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ, kArch, 1, 0));
    Return(SECCOMP_RET_KILL_PROCESS);
    Load(offsetof(seccomp_data, nr));
  }

  // Allows the call if the low half of an argument, under `mask`, is one of `values`.
  void AllowIf(uint32_t number, size_t argument, uint32_t mask,
               const std::vector<uint32_t>& values) {
    code_.push_back(
        BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, static_cast<uint8_t>(values.size() + 4)));
    Load(offsetof(seccomp_data, args) + argument * sizeof(uint64_t));
    code_.push_back(BPF_STMT(BPF_ALU | BPF_AND, mask));
    AllowOneOf(values);
  }

  // It ends the program, or a branch of it.
  void AllowOneOf(const std::vector<uint32_t>& values) {
    auto distance = static_cast<uint8_t>(values.size());
    for (const uint32_t value : values)
      code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ, value, distance--, 0));
    Return(SECCOMP_RET_ERRNO | EPERM);
    Return(SECCOMP_RET_ALLOW);
  }

  bool Install() {
    const sock_fprog program{static_cast<uint16_t>(code_.size()), code_.data()};
    return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
  }

 private:
  void Load(uint32_t offset) { code_.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)); }
  void Return(uint32_t verdict) { code_.push_back(BPF_STMT(BPF_RET, verdict)); }

  std::vector<sock_filter> code_;
};

// The filter allows no other use of a path than opening it to read.
bool LimitReading(const std::vector<std::string>& readable) {
  const uint64_t handled = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  const UniqueFd ruleset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  for (const std::string& path : readable) {
    const UniqueFd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
    const landlock_path_beneath_attr rule{LANDLOCK_ACCESS_FS_READ_FILE, file.get()};
    if (file) ::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  }
  return ruleset && ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
}

}  // namespace

void KeepOnlyDescriptors(std::vector<int> kept) {
  const int null = ::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null, stream);
  std::ranges::sort(kept);
  unsigned first = STDERR_FILENO + 1;
  for (const unsigned fd : kept) {
    if (fd > first) ::close_range(first, fd - 1, 0);
    first = fd + 1;
  }
  ::close_range(first, ~0U, 0);
}

llvm::Error Confine(const std::vector<std::string>& readable) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> no_capabilities{};
  Filter filter;
  filter.AllowIf(SYS_socket, 0, ~0U, {AF_INET, AF_INET6});
  filter.AllowIf(SYS_openat, 2, O_ACCMODE | O_CREAT | O_TRUNC | O_PATH, {O_RDONLY});
  filter.AllowIf(SYS_fcntl, 1, ~0U, {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_SETPIPE_SZ});
  filter.AllowIf(SYS_ioctl, 1, ~0U, {FIONREAD, FIONBIO});
  filter.AllowOneOf({kAllowedCalls.begin(), kAllowedCalls.end()});
  // A kernel without Landlock runs nothing unless the operator has accepted that.
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0 ||
      (LandlockAbi() > 0 && !LimitReading(readable)) ||
      ::syscall(SYS_capset, &header, no_capabilities.data()) != 0 || !filter.Install()) {
    return SysError("confine", "the gateway");
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
