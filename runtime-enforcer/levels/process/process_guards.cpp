#include "runtime-enforcer/levels/process/process_guards.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "runtime-enforcer/levels/process/metadata_broker.h"
#include "runtime-enforcer/monitor/guards.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kSocketTypeMask = 0xf;
constexpr uint64_t kIoPriorityOfProcess = 1;  // IOPRIO_WHO_PROCESS

class Guards {
 public:
  void Refuse(std::initializer_list<const char*> calls, const SharedCondition& condition = nullptr,
              Verdict verdict = {}) {
    for (const char* const call : calls) rules_.push_back({call, verdict, condition});
  }

  // Fails the calls as a kernel without the feature would, which libraries expect and work around.
  void Lack(std::initializer_list<const char*> calls, uint16_t error,
            const SharedCondition& condition = nullptr) {
    Refuse(calls, condition, {Action::kDeny, error, /*quiet=*/true});
  }

  void Stop(std::string_view call) { rules_.push_back({std::string(call), {Action::kTrace}}); }

  std::vector<SyscallRule> Take() { return std::move(rules_); }

 private:
  std::vector<SyscallRule> rules_;
};

void GuardSockets(int abi, Guards& guards) {
  // libc asks nscd and the kernel's routing table before it gives up on a name.
  guards.Lack({"socket"}, EAFNOSUPPORT, OneOf(0, {AF_NETLINK}));
  if (abi >= 9) {
    guards.Refuse({"socket"}, Negated(OneOf(0, {AF_UNIX})));
  } else {
    guards.Lack({"socket"}, EAFNOSUPPORT, OneOf(0, {AF_UNIX}));
    guards.Refuse({"socket"});
    // A datagram pair can still send to any path.
    guards.Refuse({"socketpair"},
                  Negated(OneOf(1, {SOCK_STREAM, SOCK_SEQPACKET}, kSocketTypeMask)));
  }
  guards.Refuse({"socketpair"}, Negated(OneOf(0, {AF_UNIX})));
}

void GuardOtherProcesses(Guards& guards) {
  // No filter can see clone3's CLONE_UNTRACED, and an untraced process would outlive the run.
  guards.Lack({"clone3"}, ENOSYS);
  guards.Refuse({"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget",
                 "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink", "add_key", "keyctl",
                 "request_key", "ptrace", "bpf", "fanotify_init"});
  guards.Refuse(
      {"prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"},
      Negated(OneOf(0, {0})));
  guards.Refuse({"setpriority"}, Negated(OneOf(0, {PRIO_PROCESS})));
  guards.Refuse({"ioprio_set"}, Negated(OneOf(0, {kIoPriorityOfProcess})));
  guards.Refuse({"setpriority", "ioprio_set"}, Negated(OneOf(1, {0})));
}

void GuardFiles(int abi, Guards& guards) {
  guards.Lack({"io_uring_setup", "file_setattr", "inotify_init", "inotify_init1"}, ENOSYS);
  guards.Lack({"setxattr", "lsetxattr", "fsetxattr", "setxattrat", "removexattr", "lremovexattr",
               "fremovexattr", "removexattrat"},
              EOPNOTSUPP);
  // These need only a descriptor that is open for reading.
  guards.Refuse({"ioctl"}, OneOf(1, {FS_IOC_SETFLAGS, FS_IOC_SETVERSION, FS_IOC_FSSETXATTR,
                                     FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY}));
  guards.Refuse({"ioctl"},
                OneOf(1, {BTRFS_IOC_SUBVOL_CREATE, BTRFS_IOC_SUBVOL_CREATE_V2,
                          BTRFS_IOC_SNAP_CREATE, BTRFS_IOC_SNAP_CREATE_V2, BTRFS_IOC_SNAP_DESTROY,
                          BTRFS_IOC_SNAP_DESTROY_V2, BTRFS_IOC_SUBVOL_SETFLAGS}));
  if (abi < 3) {  // Before ABI 3, Landlock does not cover truncation.
    guards.Refuse({"truncate"});
    const auto unwritten = [](unsigned index) {
      return OneOf(index, {O_RDONLY | O_TRUNC, O_ACCMODE | O_TRUNC}, O_ACCMODE | O_TRUNC);
    };
    guards.Refuse({"open"}, unwritten(1));
    guards.Refuse({"openat"}, unwritten(2));
    guards.Lack({"openat2"}, ENOSYS);
  }
  for (const std::string_view call : BrokeredCalls()) guards.Stop(call);
}

}  // namespace

std::vector<SyscallRule> ProcessGuards(int landlock_abi) {
  Guards guards;
  GuardSockets(landlock_abi, guards);
  GuardOtherProcesses(guards);
  GuardFiles(landlock_abi, guards);
  return guards.Take();
}

}  // namespace cordon::enforcer
