#include "runtime-enforcer/tiers/unenforced.h"

#include "runtime-enforcer/supervise/refusals.h"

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

}  // namespace cordon::enforcer
