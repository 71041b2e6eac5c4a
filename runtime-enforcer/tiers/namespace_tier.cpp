// Level `namespace`: Cordon itself holds the workload, with namespaces, Landlock and seccomp.
#include <algorithm>

#include "compiler/policy/evaluate.h"
#include "runtime-enforcer/launch/covers.h"
#include "runtime-enforcer/launch/file_view.h"
#include "runtime-enforcer/launch/identity.h"
#include "runtime-enforcer/launch/streams.h"
#include "runtime-enforcer/supervise/cover_watch.h"
#include "runtime-enforcer/supervise/refusals.h"
#include "runtime-enforcer/supervise/tracer.h"
#include "runtime-enforcer/tiers/host_tier.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

llvm::Expected<FilterMode> ChooseMode(const Policy& policy, AcceptMissing& accept) {
  // A thread has one tracer, so a workload that may debug its children must not be traced by us.
  const std::optional<Origin> grant = GrantOf(policy.syscalls, "ptrace");
  if (!grant && CanTrace()) return FilterMode::kTraced;
  Refusals refusals(accept);
  const Setting<FileAudit>& depth = policy.audit.files;
  if (!grant) {
    refusals.UnlessWaived({},
                          "this host forbids ptrace; the policy holds without it, but files, "
                          "programs, `trap` and `kill-thread` are not journalled",
                          Feature::kPtrace);
  } else if (!depth.origin.file.empty() && depth.value != FileAudit::kOff) {
    refusals.UnlessWaived(depth.origin,
                          "files cannot be observed while " + Printable(grant->ToString()) +
                              " lets the workload use ptrace; add `deny ptrace`",
                          Feature::kPtrace);
  }
  CORDON_TRY(refusals.Take());
  return FilterMode::kNotified;
}

class NamespaceTier : public HostTier {
 public:
  using HostTier::HostTier;

 private:
  llvm::Error Confine(const Job& job, Setup& setup, Host& host, Services& services,
                      LaunchSpec& launch) override {
    const Policy& policy = job.policy;
    if (launch.landlock_abi == 0 && !setup.accept.Waive(Feature::kLandlock)) {
      return MakeError(
          "this kernel has no Landlock; add it to the kernel's `lsm=` list, or rely on the mounts "
          "alone by --accept-missing landlock");
    }
    CORDON_ASSIGN(launch.mode, ChooseMode(policy, setup.accept));
    ApplyIdentity(policy, host, setup.mounts, setup.env);
    CORDON_ASSIGN(const MountTable table, MountTable::Read());
    CORDON_ASSIGN(launch.mounts,
                  ResolveMounts(setup.mounts, policy.lineage, host, table, setup.sources));
    const OwnFiles own{job.store, job.policy_files, setup.hidden, launch.landlock_abi,
                       GrantedCapabilities(policy)};
    CORDON_ASSIGN(const std::vector<CoveredPath> covered,
                  AddCovers(setup.covers, own, host, table, launch.mounts));
    services.insert(services.begin(), std::make_unique<CoverWatch>(covered));

    if (policy.user) launch.user = policy.user->value.uid;
    if (policy.hostname) launch.hostname = policy.hostname->value;
    launch.streams = DescribeStreams();
    // The caller's session keyring is inherited, and no namespace hides it.
    launch.new_keyring = std::ranges::any_of(
        std::array{"add_key", "keyctl", "request_key"},
        [&](const char* call) { return GrantOf(policy.syscalls, call).has_value(); });
    return llvm::Error::success();
  }
};

}  // namespace

std::unique_ptr<Tier> MakeNamespaceTier(const sigset_t& signal_mask) {
  return std::make_unique<NamespaceTier>(signal_mask);
}

}  // namespace cordon::enforcer
