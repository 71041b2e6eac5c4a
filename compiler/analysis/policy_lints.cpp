#include "compiler/analysis/policy_lints.h"

#include "compiler/analysis/python_index.h"
#include "compiler/policy/evaluate.h"
#include "support/text.h"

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
  const PythonIndex python(policy.python);
  for (const PythonRule& rule : policy.python) {
    const PythonRule& winner = *python.Decide(rule.kind, rule.name);
    if (rule.allow && !winner.allow && !Overrides(policy.lineage, winner.origin, rule.origin)) {
      lints.push_back(
          {PolicyLint::Kind::kIdlePython, rule.origin, Quoted(rule.name), winner.origin});
    }
  }
  FindFileLints(policy, lints);
  FindNetworkLints(policy, lints);
  FindBlockLints(policy, lints);
  return lints;
}

}  // namespace cordon
