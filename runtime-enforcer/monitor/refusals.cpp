#include "runtime-enforcer/monitor/refusals.h"

#include "support/text.h"

namespace cordon::enforcer {

void Refusals::Add(const Origin& origin, const std::string& problem) {
  const std::string message =
      origin.file.empty() ? problem : Printable(origin.ToString()) + ": " + problem;
  // A list or a group turns one line into many rules.
  if (seen_.insert(message).second)
    errors_ = llvm::joinErrors(std::move(errors_), MakeError(message));
}

void Refusals::UnlessWaived(const Origin& origin, const std::string& problem, Feature feature) {
  if (accept_.Waive(feature)) return;
  Add(origin,
      problem + "; go on without it by --accept-missing " + std::string(FeatureName(feature)));
}

std::string NeedsNamespaces(std::string_view level, const std::string& what) {
  return "level " + std::string(level) + " cannot hold " + what +
         ", which needs `isolation namespace`";
}

void RefuseWithoutNamespaces(const Policy& policy, std::string_view level, Refusals& refusals) {
  const auto refuse = [&](const Origin& origin, const std::string& what) {
    refusals.Add(origin, NeedsNamespaces(level, what));
  };
  if (policy.user) refuse(policy.user->origin, "`user`");
  if (policy.hostname) refuse(policy.hostname->origin, "`hostname`");
  if (policy.root) refuse(policy.root->origin, "`root`");
  for (const CapabilityRule& rule : policy.capabilities) {
    if (rule.allow) refuse(rule.origin, "a capability");
  }
  for (const SyscallRule& rule : policy.syscalls.rules) {
    if (rule.syscall == "ptrace" && rule.verdict.action <= Action::kAsk)
      refuse(rule.origin, "a grant of ptrace");
  }
}

}  // namespace cordon::enforcer
