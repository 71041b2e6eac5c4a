// One policy's own statements, checked, before its parents' are merged in.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/check/scope.h"

namespace cordon::check {

// The limit for all policies together, with groups expanded and each test of a condition counted.
inline constexpr size_t kMaxSyscallRules = 50'000;

// What a child may replace: a single value, the mount at one target, or one variable.
struct Choice {
  std::string subject;  // Such as "'memory'". Choices with one subject compete.
  std::string value;    // Equal for choices that agree.
  ast::Span span;
  std::function<void(Policy&, const Origin&)> apply;
  bool repeatable = true;  // Whether one policy may say the same twice.
};

// The rules that only ever add up, and the choices. Origin::policy is not yet set.
struct Layer {
  std::vector<CapabilityRule> capabilities;
  std::vector<SyscallRule> syscalls;
  std::vector<Cover> covers;
  NetworkRules network;
  std::optional<McpRules> mcp;
  std::vector<AlertRule> alerts;
  std::vector<PythonRule> python;
  std::vector<Minimum> minimums;
  std::vector<Waiver> waivers;
  std::vector<Choice> choices;

  size_t RuleCount() const {
    return capabilities.size() + syscalls.size() + covers.size() + network.hosts.size() +
           network.secrets.size() + network.published.size() + alerts.size() + python.size() +
           minimums.size() + choices.size() + (mcp ? mcp->tools.size() : 0);
  }
};

// `syscall_budget` is what is left of kMaxSyscallRules.
Layer CheckLayer(const ast::Statement& policy, const Scope& scope, size_t& syscall_budget);

// Checks one statement of a section. An invalid one is reported and left out.
void CheckSyscallRule(const ast::Statement& rule, const Scope& scope, Layer& layer, size_t& budget);
void CheckMountRule(const ast::Statement& rule, const Scope& scope, Layer& layer);
void CheckNetworkRule(const ast::Statement& rule, const Scope& scope, Layer& layer);
void CheckMcpSection(const ast::Statement& section, const Scope& scope, Layer& layer);
void CheckAuditRule(const ast::Statement& rule, const Scope& scope, Layer& layer);
void CheckVmRule(const ast::Statement& rule, const Scope& scope, Layer& layer);
bool CheckPythonName(PythonRule::Kind kind, const ast::Word& word, const Scope& scope);
void CheckPythonRule(const ast::Statement& rule, const Scope& scope, Layer& layer);
void CheckMinimum(const ast::Statement& setting, const Scope& scope, Layer& layer);
void CheckUser(const ast::Statement& setting, const Scope& scope, Layer& layer);
void CheckHostname(const ast::Statement& setting, const Scope& scope, Layer& layer);
void CheckRoot(const ast::Statement& setting, const Scope& scope, Layer& layer);

// A pattern for files, as in `hide`.
std::optional<Path> CheckFilePattern(const ast::String& string, const Scope& scope);

// Parts of a rule that `test` blocks use too.
Action ActionOf(const ast::Word& verb);
Verdict CheckVerdict(const ast::Word& verb, const ast::Statement& rule, const Scope& scope);
std::span<const std::string_view> CheckSyscallName(const ast::Word& name, Diagnostics& diags);
std::optional<RequestRate> CheckRate(const ast::Statement& option, Diagnostics& diags);
bool CheckMethod(const ast::Word& method, Diagnostics& diags);

}  // namespace cordon::check
