#include "compiler/analysis/policy_lints.h"

#include "compiler/policy/evaluate.h"

namespace cordon {

std::vector<PolicyLint> FindPolicyLints(const Policy& policy) {
  std::vector<PolicyLint> lints;
  const uint64_t granted = GrantedCapabilities(policy);
  for (const CapabilityRule& rule : policy.capabilities) {
    if (rule.allow && rule.name == "sys_admin" &&
        (granted >> *CapabilityNumber(rule.name) & 1) != 0) {
      lints.push_back({PolicyLint::Kind::kSysAdmin, rule.origin});
    }
  }
  FindFileLints(policy, lints);
  FindNetworkLints(policy, lints);
  return lints;
}

}  // namespace cordon
