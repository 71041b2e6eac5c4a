#include "runtime-enforcer/levels/gvisor/quick_start.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <cstddef>

#include "support/unique_fd.h"

namespace cordon::enforcer::gvisor {
namespace {

// A process with threads waits for RCU whenever its descriptor table grows. An inherited table is
// as large as its highest descriptor, so runsc gets a high, unused one.
bool GrowDescriptorTable() {
  constexpr int kHighDescriptor = 1000;  // Within the usual limit of 1,024.
  if (const UniqueFd inert(::eventfd(0, EFD_CLOEXEC)); inert)
    ::fcntl(inert.get(), F_DUPFD, kHighDescriptor);
  return true;
}

// Each of runsc's processes waits to register for a memory barrier that only its KVM platform uses,
// and Cordon never chooses that. A refusal would be printed on the workload's terminal, so the call
// returns 0. The barrier itself would then fail with EPERM, instead of being skipped silently. The
// workload's own calls go to gVisor before this filter's verdict counts.
BpfProgram SkipBarrierRegistration() {
  return {{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
          {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, SYS_membarrier},
          {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, args)},
          {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED},
          {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO},
          {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}};
}

}  // namespace

void QuickenStart(LaunchSpec& launch) {
  launch.filter = SkipBarrierRegistration();
  launch.hooks.push_back(
      {ChildHook::When::kWorkload, "grow the table of descriptors", {}, GrowDescriptorTable});
}

}  // namespace cordon::enforcer::gvisor
