#include "runtime-enforcer/run/unenforced.h"

#include <algorithm>

#include "compiler/analysis/blind_alerts.h"
#include "runtime-enforcer/monitor/refusals.h"

namespace cordon::enforcer {

llvm::Error RefuseUnenforced(const Job& job, AcceptMissing& accept) {
  Refusals refusals(accept);
  const auto check = [&](const Verdict& verdict, const Origin& origin) {
    if (verdict.action != Action::kTrace) return;
    refusals.Add(origin,
                 "`trace` needs a tracer of your own, and `cordon run` has none; use `log`");
  };
  const SyscallRules& syscalls = job.policy.syscalls;
  check(syscalls.fallback.value, syscalls.fallback.origin);
  for (const SyscallRule& rule : syscalls.rules) check(rule.verdict, rule.origin);
  return refusals.Take();
}

llvm::Error RefuseBlindAlerts(const std::vector<AlertRule>& alerts,
                              const std::vector<std::string>& observed, AcceptMissing& accept) {
  const auto has = [](const auto& list, const auto& item) {
    return std::ranges::count(list, item) > 0;
  };
  Refusals refusals(accept);
  for (const AlertRule& alert : alerts) {
    if (WatchesFilesOrPrograms(alert) && !has(observed, "exec")) {
      refusals.UnlessWaived(alert.origin,
                            "this alert could not fire, because programs and files are observed "
                            "only if the host allows ptrace and the policy denies it",
                            Feature::kPtrace);
    } else if (has(alert.kinds, "file") && !has(observed, "file-writes")) {
      refusals.Add(alert.origin, "this alert could not fire: this run does not observe files");
    }
  }
  return refusals.Take();
}

}  // namespace cordon::enforcer
