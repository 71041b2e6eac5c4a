// Level `process`: Landlock and seccomp alone, for hosts that forbid user namespaces.
#include "runtime-enforcer/levels/host_level.h"
#include "runtime-enforcer/levels/process/metadata_broker.h"
#include "runtime-enforcer/levels/process/process_guards.h"
#include "runtime-enforcer/levels/process/process_view.h"
#include "runtime-enforcer/monitor/tracer.h"

namespace cordon::enforcer {
namespace {

class ProcessLevel : public HostLevel {
 public:
  using HostLevel::HostLevel;

 private:
  llvm::Error Confine(const Job& job, Setup& setup, Host& host, Services& services,
                      LaunchSpec& launch) override {
    if (launch.landlock_abi == 0) {
      return MakeError(
          "level process holds files with Landlock alone, and this kernel has none; add it to the "
          "kernel's `lsm=` list");
    }
    if (!CanTrace()) {
      return MakeError(
          "level process needs ptrace to find and end the workload's processes, and this host "
          "forbids it (kernel.yama.ptrace_scope)");
    }
    launch.has_namespaces = false;
    CORDON_ASSIGN(launch.mounts, ResolveGrants(job, setup, host, launch.landlock_abi, services));
    return llvm::Error::success();
  }

  std::vector<SyscallRule> Guards(const LaunchSpec& launch) const override {
    return ProcessGuards(launch.landlock_abi);
  }

  CallBroker Broker(const LaunchSpec& launch) const override {
    return [&launch](pid_t thread, const SyscallProbe& probe) {
      return BrokerMetadata(launch.mounts, thread, probe);
    };
  }
};

}  // namespace

std::unique_ptr<Level> MakeProcessLevel(const sigset_t& signal_mask) {
  return std::make_unique<ProcessLevel>(signal_mask);
}

}  // namespace cordon::enforcer
