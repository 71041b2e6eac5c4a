// A policy lowered for one architecture and isolation level: plain data, which the emitters and the
// enforcer both read. Host paths are still unresolved, so a plan is the same on every machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "compiler/policy/policy.h"

namespace cordon {

struct Plan {
  Isolation isolation = Isolation::kMicrovm;
  FilterSpec filter_spec;
  BpfProgram filter;
  std::vector<std::string> skipped_syscalls;  // Named by a rule, but absent from the architecture.
  uint64_t capabilities = 0;
  std::vector<Mount> mounts;
  std::vector<Cover> covers;
  std::optional<Setting<Path>> workdir;
  NetworkRules network;
  Limits limits;
  std::vector<EnvRule> env;
  std::optional<Setting<User>> user;
  std::optional<Setting<std::string>> hostname;
  std::optional<Setting<Root>> root;
  AuditRules audit;
  VmSettings vm;
  std::vector<PythonRule> python;
  std::optional<Setting<TerminalAccess>> terminal;
  std::optional<McpRules> mcp;
};

}  // namespace cordon
