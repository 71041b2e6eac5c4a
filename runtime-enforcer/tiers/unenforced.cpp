#include "runtime-enforcer/tiers/unenforced.h"

#include <set>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

class Refusals {
 public:
  explicit Refusals(AcceptMissing& accept) : accept_(accept) {}

  void Add(const Origin& origin, const std::string& problem) {
    const std::string message = Printable(origin.ToString()) + ": " + problem;
    // A list or a group makes many rules of one line.
    if (seen_.insert(message).second)
      errors_ = llvm::joinErrors(std::move(errors_), MakeError(message));
  }

  void Unsupported(const Origin& origin, std::string_view construct) {
    Add(origin, Lacks(construct) + "; remove the rule");
  }

  void UnlessWaived(const Origin& origin, std::string_view construct, Feature feature) {
    if (accept_.Waive(feature)) return;
    Add(origin, Lacks(construct) + "; remove it, or go on without it by --accept-missing " +
                    std::string(FeatureName(feature)));
  }

  llvm::Error Take() { return std::move(errors_); }

 private:
  static std::string Lacks(std::string_view construct) {
    return "this version of `cordon run` cannot enforce `" + std::string(construct) + "`";
  }

  AcceptMissing& accept_;
  std::set<std::string> seen_;
  llvm::Error errors_ = llvm::Error::success();
};

void CheckVerdict(const Verdict& verdict, const Origin& origin, Refusals& refusals) {
  if (verdict.action == Action::kAsk) refusals.UnlessWaived(origin, "ask", Feature::kApprovals);
  if (verdict.action == Action::kTrace) {
    refusals.Add(origin,
                 "`trace` needs a tracer of your own, and `cordon run` has none; use `log`");
  }
}

void CheckSyscalls(const SyscallRules& syscalls, Refusals& refusals) {
  CheckVerdict(syscalls.fallback.value, syscalls.fallback.origin, refusals);
  for (const SyscallRule& rule : syscalls.rules) CheckVerdict(rule.verdict, rule.origin, refusals);
}

void CheckNetwork(const NetworkRules& network, Refusals& refusals) {
  for (const HostRule& rule : network.hosts) {
    // With no route out, each deny holds.
    if (rule.action != Action::kDeny) {
      refusals.Unsupported(rule.origin, "network { " + std::string(ActionName(rule.action)) + " }");
    }
  }
  for (const SecretRule& rule : network.secrets) refusals.Unsupported(rule.origin, "secret");
  for (const auto& port : network.published) refusals.Unsupported(port.origin, "publish");
}

}  // namespace

llvm::Error RefuseUnenforced(const Policy& policy, AcceptMissing& accept) {
  Refusals refusals(accept);
  CheckSyscalls(policy.syscalls, refusals);
  for (const Mount& mount : policy.mounts) {
    if (mount.kind == MountKind::kOverlay) refusals.Unsupported(mount.origin, "overlay");
  }
  CheckNetwork(policy.network, refusals);
  const Limits& limits = policy.limits;
  if (limits.memory) refusals.UnlessWaived(limits.memory->origin, "memory", Feature::kMemoryLimit);
  if (limits.cpu) refusals.UnlessWaived(limits.cpu->origin, "cpu", Feature::kCpuLimit);
  if (limits.pids) refusals.UnlessWaived(limits.pids->origin, "pids", Feature::kPidsLimit);
  return refusals.Take();
}

}  // namespace cordon::enforcer
