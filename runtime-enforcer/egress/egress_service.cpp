#include "runtime-enforcer/egress/egress_service.h"

#include "runtime-enforcer/supervise/refusals.h"

namespace cordon::enforcer {
namespace {

class EgressService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    Refusals refusals(setup.accept);
    const auto lacks = [](const std::string& construct) {
      return "this version of `cordon run` cannot enforce `" + construct + "`";
    };
    const NetworkRules& network = job.policy.network;
    for (const HostRule& rule : network.hosts) {
      if (rule.action != Action::kDeny)
        refusals.Add(rule.origin,
                     lacks("network { " + std::string(ActionName(rule.action)) + " }"));
    }
    for (const SecretRule& rule : network.secrets) refusals.Add(rule.origin, lacks("secret"));
    for (const auto& port : network.published) refusals.Add(port.origin, lacks("publish"));
    const SyscallRules& syscalls = job.policy.syscalls;
    if (syscalls.fallback.value.action == Action::kAsk)
      refusals.UnlessWaived(syscalls.fallback.origin, lacks("ask"), Feature::kApprovals);
    for (const SyscallRule& rule : syscalls.rules) {
      if (rule.verdict.action == Action::kAsk)
        refusals.UnlessWaived(rule.origin, lacks("ask"), Feature::kApprovals);
    }
    return refusals.Take();
  }
};

}  // namespace

void AddEgressServices(const Job& /*job*/, Services& services) {
  services.push_back(std::make_unique<EgressService>());
}

}  // namespace cordon::enforcer
