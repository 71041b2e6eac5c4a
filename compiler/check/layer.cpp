// A policy's settings and its small sections: capabilities, resources and env.
#include "compiler/check/layer.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/check/lints.h"
#include "compiler/check/numbers.h"
#include "compiler/policy/level_traits.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr uint64_t kMaxPids = 4'194'304;           // The kernel's PID_MAX_LIMIT.
constexpr uint64_t kMaxOpenFiles = 1'073'741'816;  // The most that fs.nr_open can be.

void CheckIsolation(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  const ast::Word& name = setting.words.front();
  if (const std::optional<Isolation> level = ParseIsolation(name.text)) {
    layer.choices.push_back(
        {"'isolation'", name.text, setting.verb.span,
         [level](Policy& policy, const Origin& origin) { policy.isolation = {*level, origin}; }});
    return;
  }
  std::vector<std::string_view> names;
  for (const LevelTraits& traits : llvm::reverse(kLevelTraits)) {
    names.push_back(IsolationName(traits.level));
  }
  scope.diags.Report(name.span, Diag::kUnknownIsolation, {Quoted(name.text)})
      .Suggest(name.text, names, "expected " + QuotedChoices(names));
}

void CheckTerminal(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  const ast::Word& name = setting.words.front();
  const std::vector names(kTerminalAccessNames.begin(), kTerminalAccessNames.end());
  const auto found = std::ranges::find(names, name.text);
  if (found == names.end()) {
    scope.diags.Report(name.span, Diag::kUnknownTerminal, {Quoted(name.text)})
        .Suggest(name.text, names, "expected " + QuotedChoices(names));
    return;
  }
  const auto access = static_cast<TerminalAccess>(found - names.begin());
  layer.choices.push_back(
      {"'terminal'", name.text, setting.verb.span,
       [access](Policy& policy, const Origin& origin) { policy.terminal = {access, origin}; }});
}

void CheckWorkdir(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  const std::optional<Path> path = scope.PathOf(setting.strings.front());
  if (!path) return;
  layer.choices.push_back(
      {"'workdir'", path->ToString(), setting.verb.span,
       [path](Policy& policy, const Origin& origin) { policy.workdir = {*path, origin}; }});
}

void CheckCapabilityRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  for (const ast::Word& word : rule.words) {
    std::string name = llvm::StringRef(word.text).lower();
    if (name.starts_with("cap_")) name.erase(0, 4);
    if (CapabilityNumber(name)) {
      layer.capabilities.push_back({name, rule.verb.text == "allow", scope.OriginOf(word.span)});
    } else {
      scope.diags.Report(word.span, Diag::kUnknownCapability, {Quoted(word.text)})
          .Suggest(name, CapabilityNames(),
                   name == "all" ? "a workload has only those that are allowed by name" : "");
    }
  }
}

struct LimitKind {
  std::string_view key;
  std::optional<uint64_t> (*parse)(const ast::Word&, Diagnostics&);
  std::optional<Setting<uint64_t>> Limits::* field;  // Null for `time`.
};

constexpr auto kLimitKinds = std::to_array<LimitKind>({
    {"memory", ParseBytes, &Limits::memory},
    {"swap", ParseBytesOrZero, &Limits::swap},
    {"io", ParseBytes, &Limits::io},
    {"file-size", ParseBytes, &Limits::file_size},
    {"output", ParseBytes, &Limits::output},
    {"cpu", ParseMillicores, &Limits::cpu},
    {"pids", ParseCountUpTo<kMaxPids>, &Limits::pids},
    {"files", ParseCountUpTo<kMaxOpenFiles>, &Limits::files},
    {"time", ParseMilliseconds, nullptr},
});

void CheckLimit(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  const LimitKind& kind = *std::ranges::find(kLimitKinds, rule.verb.text, &LimitKind::key);
  const std::optional<uint64_t> value = kind.parse(rule.words.front(), scope.diags);
  if (!value) return;
  const auto apply = [value, field = kind.field](Policy& policy, const Origin& origin) {
    if (field != nullptr) {
      policy.limits.*field = {*value, origin};
    } else {
      policy.limits.time = {std::chrono::milliseconds(*value), origin};
    }
  };
  layer.choices.push_back({Quoted(kind.key), std::to_string(*value), rule.verb.span, apply});
}

void CheckEnvRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  std::optional<std::string> value;
  if (rule.verb.text == "set") {
    const std::optional<Expansion> expansion = scope.Expand(rule.strings.front());
    if (!expansion) return;
    value = expansion->text;
  }
  for (const ast::Word& word : rule.words) {
    if (!scope.CheckVariable(word, "a variable")) continue;
    layer.choices.push_back({"the variable " + Quoted(word.text), value ? "=" + *value : "",
                             word.span,
                             [name = word.text, value](Policy& policy, const Origin& origin) {
                               policy.env.push_back({name, value, origin});
                             }});
  }
}

}  // namespace

Layer CheckLayer(const ast::Statement& policy, const Scope& scope, size_t& syscall_budget) {
  Layer layer;
  for (const ast::Statement& statement : policy.body) {
    const std::string& verb = statement.verb.text;
    if (verb == "isolation") {
      CheckIsolation(statement, scope, layer);
    } else if (verb == "terminal") {
      CheckTerminal(statement, scope, layer);
    } else if (verb == "workdir") {
      CheckWorkdir(statement, scope, layer);
    } else if (verb == "user") {
      CheckUser(statement, scope, layer);
    } else if (verb == "hostname") {
      CheckHostname(statement, scope, layer);
    } else if (verb == "root") {
      CheckRoot(statement, scope, layer);
    } else if (verb == "waive") {
      CheckWaiver(statement, scope, layer);
    } else if (verb == "mcp") {
      CheckMcpSection(statement, scope, layer);
    } else if (verb == "minimum") {
      CheckMinimum(statement, scope, layer);
    } else if (verb == "python" && statement.body.empty()) {
      // The section allows nothing, but turns the guard on. This rule, which always holds, has the
      // same effect.
      layer.python.push_back(
          {PythonRule::Kind::kBuiltin, "eval", false, scope.OriginOf(statement.verb.span)});
    }
    for (const ast::Statement& rule : statement.body) {
      if (verb == "capabilities") CheckCapabilityRule(rule, scope, layer);
      if (verb == "syscalls") CheckSyscallRule(rule, scope, layer, syscall_budget);
      if (verb == "mounts") CheckMountRule(rule, scope, layer);
      if (verb == "network") CheckNetworkRule(rule, scope, layer);
      if (verb == "resources") CheckLimit(rule, scope, layer);
      if (verb == "audit") CheckAuditRule(rule, scope, layer);
      if (verb == "env") CheckEnvRule(rule, scope, layer);
      if (verb == "vm") CheckVmRule(rule, scope, layer);
      if (verb == "python") CheckPythonRule(rule, scope, layer);
    }
  }
  return layer;
}

}  // namespace cordon::check
