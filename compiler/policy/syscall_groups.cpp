// The groups that a policy names with `@`. A released group never changes: one more call in it
// would widen every policy that allows it, and one fewer every policy that denies it.
#include <algorithm>

#include "compiler/policy/kernel_abi.h"

namespace cordon {
namespace {

// clang-format off
constexpr std::string_view kAio[] = {
    "io_cancel", "io_destroy", "io_getevents", "io_pgetevents", "io_setup", "io_submit"};
constexpr std::string_view kBasicIo[] = {
    "close", "close_range", "copy_file_range", "dup", "dup2", "dup3", "fcntl", "lseek", "pipe",
    "pipe2", "pread64", "preadv", "preadv2", "pwrite64", "pwritev", "pwritev2", "read", "readv",
    "sendfile", "splice", "tee", "write", "writev"};
constexpr std::string_view kClockSet[] = {
    "adjtimex", "clock_adjtime", "clock_settime", "settimeofday"};
constexpr std::string_view kCredentials[] = {
    "capset", "setfsgid", "setfsuid", "setgid", "setgroups", "setregid", "setresgid", "setresuid",
    "setreuid", "setuid"};
constexpr std::string_view kDebug[] = {
    "get_robust_list", "kcmp", "perf_event_open", "pidfd_getfd", "process_madvise",
    "process_vm_readv", "process_vm_writev", "ptrace"};
constexpr std::string_view kEvents[] = {
    "epoll_create", "epoll_create1", "epoll_ctl", "epoll_pwait", "epoll_pwait2", "epoll_wait",
    "eventfd", "eventfd2", "poll", "ppoll", "pselect6", "select"};
constexpr std::string_view kFileIo[] = {
    "access", "chdir", "chmod", "chown", "close", "close_range", "copy_file_range", "creat",
    "dup", "dup2", "dup3", "faccessat", "faccessat2", "fadvise64", "fallocate", "fchdir",
    "fchmod", "fchmodat", "fchmodat2", "fchown", "fchownat", "fcntl", "fdatasync", "fgetxattr",
    "flistxattr", "flock", "fremovexattr", "fsetxattr", "fstat", "fstatfs", "fsync", "ftruncate",
    "futimesat", "getcwd", "getdents", "getdents64", "getxattr", "getxattrat",
    "inotify_add_watch", "inotify_init", "inotify_init1", "inotify_rm_watch", "lchown",
    "lgetxattr", "link", "linkat", "listxattr", "listxattrat", "llistxattr", "lremovexattr",
    "lseek", "lsetxattr", "lstat", "mkdir", "mkdirat", "newfstatat", "open", "openat", "openat2",
    "pipe", "pipe2", "pread64", "preadv", "preadv2", "pwrite64", "pwritev", "pwritev2", "read",
    "readahead", "readlink", "readlinkat", "readv", "removexattr", "removexattrat", "rename",
    "renameat", "renameat2", "rmdir", "sendfile", "setxattr", "setxattrat", "splice", "stat",
    "statfs", "statx", "symlink", "symlinkat", "sync", "sync_file_range", "syncfs", "tee",
    "truncate", "umask", "unlink", "unlinkat", "utime", "utimensat", "utimes", "write", "writev"};
constexpr std::string_view kIoUring[] = {
    "io_uring_enter", "io_uring_register", "io_uring_setup"};
constexpr std::string_view kIpc[] = {
    "mq_getsetattr", "mq_notify", "mq_open", "mq_timedreceive", "mq_timedsend", "mq_unlink",
    "msgctl", "msgget", "msgrcv", "msgsnd", "semctl", "semget", "semop", "semtimedop", "shmat",
    "shmctl", "shmdt", "shmget"};
constexpr std::string_view kKeyring[] = {
    "add_key", "keyctl", "request_key"};
constexpr std::string_view kMemory[] = {
    "brk", "get_mempolicy", "madvise", "map_shadow_stack", "membarrier", "memfd_create",
    "mincore", "mlock", "mlock2", "mlockall", "mmap", "mprotect", "mremap", "mseal", "msync",
    "munlock", "munlockall", "munmap", "pkey_alloc", "pkey_free", "pkey_mprotect"};
constexpr std::string_view kModule[] = {
    "delete_module", "finit_module", "init_module"};
constexpr std::string_view kMountCalls[] = {
    "chroot", "fsconfig", "fsmount", "fsopen", "fspick", "mount", "mount_setattr", "move_mount",
    "open_tree", "open_tree_attr", "pivot_root", "umount2"};
constexpr std::string_view kNuma[] = {
    "mbind", "migrate_pages", "move_pages", "set_mempolicy", "set_mempolicy_home_node"};
constexpr std::string_view kProcess[] = {
    "arch_prctl", "capget", "execve", "execveat", "exit", "exit_group", "fork", "futex",
    "futex_requeue", "futex_wait", "futex_waitv", "futex_wake", "getcpu", "getegid", "geteuid",
    "getgid", "getgroups", "getpgid", "getpgrp", "getpid", "getppid", "getpriority", "getrandom",
    "getresgid", "getresuid", "getrlimit", "getrusage", "getsid", "gettid", "getuid",
    "ioprio_get", "ioprio_set", "pidfd_open", "prlimit64", "restart_syscall", "rseq",
    "rseq_slice_yield", "sched_get_priority_max", "sched_get_priority_min", "sched_getaffinity",
    "sched_getattr", "sched_getparam", "sched_getscheduler", "sched_rr_get_interval",
    "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler", "sched_yield",
    "set_robust_list", "set_tid_address", "setpgid", "setpriority", "setrlimit", "setsid",
    "sysinfo", "uname", "vfork", "wait4", "waitid"};
constexpr std::string_view kRawIo[] = {
    "ioperm", "iopl"};
constexpr std::string_view kReboot[] = {
    "kexec_file_load", "kexec_load", "reboot"};
constexpr std::string_view kSandbox[] = {
    "landlock_add_rule", "landlock_create_ruleset", "landlock_restrict_self", "seccomp"};
constexpr std::string_view kSignals[] = {
    "kill", "pause", "pidfd_send_signal", "rt_sigaction", "rt_sigpending", "rt_sigprocmask",
    "rt_sigqueueinfo", "rt_sigreturn", "rt_sigsuspend", "rt_sigtimedwait", "rt_tgsigqueueinfo",
    "sigaltstack", "signalfd", "signalfd4", "tgkill", "tkill"};
constexpr std::string_view kSockets[] = {
    "accept", "accept4", "bind", "connect", "getpeername", "getsockname", "getsockopt", "listen",
    "recvfrom", "recvmmsg", "recvmsg", "sendmmsg", "sendmsg", "sendto", "setsockopt", "shutdown"};
constexpr std::string_view kSwap[] = {
    "swapoff", "swapon"};
constexpr std::string_view kTime[] = {
    "alarm", "clock_getres", "clock_gettime", "clock_nanosleep", "getitimer", "gettimeofday",
    "nanosleep", "setitimer", "time", "timer_create", "timer_delete", "timer_getoverrun",
    "timer_gettime", "timer_settime", "timerfd_create", "timerfd_gettime", "timerfd_settime",
    "times"};
// clang-format on

struct Group {
  std::string_view name;
  std::span<const std::string_view> syscalls;
};

constexpr Group kGroups[] = {
    {"aio", kAio},
    {"basic-io", kBasicIo},
    {"clock-set", kClockSet},
    {"credentials", kCredentials},
    {"debug", kDebug},
    {"events", kEvents},
    {"file-io", kFileIo},
    {"io-uring", kIoUring},
    {"ipc", kIpc},
    {"keyring", kKeyring},
    {"memory", kMemory},
    {"module", kModule},
    {"mount", kMountCalls},
    {"numa", kNuma},
    {"process", kProcess},
    {"raw-io", kRawIo},
    {"reboot", kReboot},
    {"sandbox", kSandbox},
    {"signals", kSignals},
    {"sockets", kSockets},
    {"swap", kSwap},
    {"time", kTime},
};

constexpr auto kGroupNames = [] {
  std::array<std::string_view, std::size(kGroups)> names;
  std::ranges::transform(kGroups, names.begin(), &Group::name);
  return names;
}();

}  // namespace

std::span<const std::string_view> SyscallGroup(std::string_view name) {
  const Group* const group = std::ranges::find(kGroups, name, &Group::name);
  if (group == std::end(kGroups)) return {};
  return group->syscalls;
}

std::span<const std::string_view> SyscallGroupNames() { return kGroupNames; }

}  // namespace cordon
