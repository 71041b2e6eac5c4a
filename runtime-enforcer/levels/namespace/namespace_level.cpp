// Level `namespace`: Cordon itself holds the workload, with namespaces, Landlock and seccomp.
#include <algorithm>

#include "compiler/policy/evaluate.h"
#include "runtime-enforcer/levels/filter_mode.h"
#include "runtime-enforcer/levels/host_level.h"
#include "runtime-enforcer/monitor/covers/cover_service.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/monitor/leftovers/lost_work.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/lapse/lapse_service.h"

namespace cordon::enforcer {
namespace {

class NamespaceLevel : public HostLevel {
 public:
  using HostLevel::HostLevel;

 private:
  llvm::Error Confine(const Job& job, Setup& setup, Host& host, Services& services,
                      LaunchSpec& launch) override {
    const Policy& policy = job.policy;
    if (launch.landlock_abi == 0 && !setup.accept.Waive(Feature::kLandlock)) {
      return MakeError(
          "this kernel has no Landlock; add it to the kernel's `lsm=` list, or rely on the mounts "
          "alone by --accept-missing landlock");
    }
    CORDON_ASSIGN(launch.mode, ChooseMode(policy, setup.accept, CanTrace));
    ApplyIdentity(policy, host, setup.mounts, setup.env);
    CORDON_ASSIGN(const MountTable table, MountTable::Read());
    CORDON_ASSIGN(launch.mounts,
                  ResolveMounts(setup.mounts, policy.lineage, host, table, setup.sources));
    const OwnFiles own{job.store, job.policy_files, setup.hidden, launch.landlock_abi,
                       GrantedCapabilities(policy)};
    CORDON_ASSIGN(covers_, CoverService::Add(setup, own, host, table, launch.mounts,
                                             FileAccessBy::kWorkload, services));
    CORDON_TRY(AddLapseService(policy, host, table, launch.mounts, services));

    services.insert(services.begin(), WatchForLostWork(launch.mounts, host));
    if (policy.user) launch.user = policy.user->value.uid;
    if (policy.hostname) launch.hostname = policy.hostname->value;
    launch.streams = DescribeStreams();
    // The caller's session keyring is inherited, and no namespace hides it.
    launch.new_keyring = std::ranges::any_of(
        std::array{"add_key", "keyctl", "request_key"},
        [&](const char* call) { return GrantOrAskOf(policy.syscalls, call).has_value(); });
    return llvm::Error::success();
  }

  CoverService* Covers() const override { return covers_; }

  CoverService* covers_ = nullptr;
};

}  // namespace

std::unique_ptr<Level> MakeNamespaceLevel(const sigset_t& signal_mask) {
  return std::make_unique<NamespaceLevel>(signal_mask);
}

}  // namespace cordon::enforcer
