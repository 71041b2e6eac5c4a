#include "compiler/targets/lower.h"

#include <set>

namespace cordon {

llvm::Expected<Plan> Lower(const Policy& policy, Isolation isolation, FilterSpec spec,
                           FilterBackend backend) {
  CORDON_ASSIGN(BpfProgram filter, CompileFilter(spec, backend));
  return Lower(policy, isolation, std::move(spec), std::move(filter));
}

Plan Lower(const Policy& policy, Isolation isolation, FilterSpec spec, BpfProgram filter) {
  std::set<std::string> skipped;
  for (const SyscallRule& rule : policy.syscalls.rules) {
    if (!SyscallNumber(spec.arch, rule.syscall)) skipped.insert(rule.syscall);
  }
  return Plan{
      .isolation = isolation,
      .filter_spec = std::move(spec),
      .filter = std::move(filter),
      .skipped_syscalls = {skipped.begin(), skipped.end()},
      .capabilities = GrantedCapabilities(policy),
      .mounts = policy.mounts,
      .covers = policy.covers,
      .workdir = policy.workdir,
      .network = policy.network,
      .limits = policy.limits,
      .env = policy.env,
      .user = policy.user,
      .hostname = policy.hostname,
      .root = policy.root,
      .audit = policy.audit,
      .vm = policy.vm,
      .python = policy.python,
      .terminal = policy.terminal,
      .mcp = policy.mcp,
  };
}

}  // namespace cordon
