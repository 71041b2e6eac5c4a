#include "compiler/analysis/blind_alerts.h"

#include <array>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/analysis/python_index.h"
#include "compiler/policy/file_evaluate.h"
#include "compiler/policy/filter_spec.h"
#include "compiler/policy/kernel_abi.h"
#include "support/target_glob.h"
#include "support/text.h"

namespace cordon {
namespace {

bool IsSilent(const Verdict& verdict) { return verdict.action == Action::kAllow || verdict.quiet; }

// Whether the policy allows every such call without journalling it.
bool IsSilent(std::string_view syscall, const SyscallRules& rules) {
  bool decided = false;
  for (const SyscallRule& rule : rules.rules) {
    if (rule.syscall != syscall) continue;
    if (!IsSilent(rule.verdict)) return false;
    decided = decided || rule.condition == nullptr;
  }
  return decided || IsSilent(rules.fallback.value);
}

using Why = std::optional<Blindness>;

Why Never(std::string why) { return Blindness{std::move(why), true}; }
Why NotHere(std::string why) { return Blindness{std::move(why)}; }

// One alert and one of its patterns. Each method returns an empty reason if its kind of event can
// raise the alert.
struct Sight {
  bool Admits(std::string_view verdict) const {
    return alert.verdicts.empty() || llvm::is_contained(alert.verdicts, verdict);
  }

  bool MatchesAny(std::span<const std::string_view> targets) const {
    return llvm::any_of(targets, [this](std::string_view target) { return glob.Matches(target); });
  }

  Why OfPaths(std::string_view kind) const {
    if (!llvm::StringRef("/*?[").contains(text.front())) {
      return Never("a path is matched whole, so start the pattern with '/', '~/' or '*/'");
    }
    if (kind == "file" && !Admits("deny") && policy.audit.files.value != FileAudit::kAll) {
      return NotHere("allowed uses of files are observed only under `files all`");
    }
    return {};
  }

  Why OfHosts() const {
    if (text.find('/') != std::string::npos) {
      return Never("the target of a network event is a host and a port, which has no '/'");
    }
    if (text.starts_with('.'))
      return Never("a host is matched whole, so start the pattern with '*'");
    if (network == NetworkAudit::kOff && Admits("deny")) {
      return NotHere(
          "a policy without network rules leaves attempts unrecorded; add "
          "`network { deny \"*\" }`");
    }
    return {};
  }

  Why OfSyscalls() const {
    // The journal uses this prefix for syscall numbers that have no name.
    if (glob.prefix().starts_with("syscall-")) return {};
    if (!MatchesAny(SyscallNames())) return Never("no syscall has such a name");
    // A guard may still deny a call that the policy allows.
    if (glob.is_literal() && Admits("allow") && IsSilent(text, policy.syscalls)) {
      return NotHere("a call that is allowed, or denied as `quiet`, is not observed; `log` it");
    }
    return {};
  }

  // Gives the reason for the event kind that the pattern seems to be meant for.
  Why OfAny() const {
    constexpr auto kOwnTargets = std::to_array<std::string_view>(
        {"start", "reload", "end", "memory", "pids", "file-size", "output", "cpu", "usage"});
    const bool may_be_name = text.find('/') == std::string::npos && !text.starts_with('.');
    const Why file = Of("file");
    const Why host = Of("connect");
    const Why call = OfSyscalls();
    const bool sees_file = !file && policy.audit.files.value != FileAudit::kOff;
    if (sees_file || !host || !call || MatchesAny(kOwnTargets) ||
        (may_be_name && GuardsPython(policy))) {
      return {};
    }
    if (!may_be_name) return Of("exec");
    if (!Of("exec")) return {};
    return call->in_alert ? NotHere(host->message) : call;
  }

  Why Of(std::string_view kind) const {
    if (kind == "any") return OfAny();
    if (kind == "syscall") return OfSyscalls();
    if (kind == "python" && !GuardsPython(policy))
      return NotHere("the policy has no `python` rule");
    if (kind == "tool" && !policy.mcp) return NotHere("the policy has no `mcp` section");
    if (kind == "secret" && policy.network.secrets.empty()) {
      return NotHere("the policy has no `secret`");
    }
    const bool of_paths = kind == "file" || kind == "exec";
    if (!of_paths && kind != "dns" && kind != "connect" && kind != "http") return {};
    if (!Admits("allow") && !Admits("deny")) {
      return Never("no file, program or host is answered by a kill");
    }
    return of_paths ? OfPaths(kind) : OfHosts();
  }

  const AlertRule& alert;
  const Policy& policy;
  NetworkAudit network;
  const std::string& text;
  const Glob& glob;
};

}  // namespace

std::optional<Blindness> WhyBlind(const AlertRule& alert, const Policy& policy,
                                  NetworkAudit network) {
  const bool has_patterns = !alert.matching.empty();
  for (const std::string& pattern : has_patterns ? alert.matching : std::vector<std::string>{"*"}) {
    if (pattern.empty() || pattern.find("${") != std::string::npos) continue;
    const std::string text = WithHome(pattern);
    llvm::Expected<Glob> glob = Glob::Parse(text);
    if (!glob) return Never(llvm::toString(glob.takeError()));
    if (!alert.anomalies.empty() || alert.kinds.empty()) continue;
    const Sight sight{alert, policy, network, text, *glob};
    Why why;
    for (const std::string& kind : alert.kinds) {
      const Why next = sight.Of(kind);
      if (!next || !why || (why->in_alert && !next->in_alert)) why = next;
      if (!why) break;
    }
    if (!why) continue;
    why->message = "this alert could not fire" + (has_patterns ? " for " + Quoted(pattern) : "") +
                   ": " + why->message;
    return why;
  }
  if (llvm::is_contained(alert.kinds, "file") && policy.audit.files.value == FileAudit::kOff) {
    return NotHere("this alert could not fire under `files off`");
  }
  return {};
}

std::optional<Blindness> WhyBlindAnywhere(const AlertRule& alert, const Policy& policy) {
  const auto& [hosts, secrets, published, lapses] = policy.network;
  const bool has_gateway = !hosts.empty() || !secrets.empty() || !published.empty();
  if (Why why = WhyBlind(alert, policy, has_gateway ? NetworkAudit::kOn : NetworkAudit::kOff)) {
    return why;
  }
  if (WatchesFilesOrPrograms(alert) && GrantOf(policy.syscalls, "ptrace")) {
    return NotHere(
        "this alert could not fire: programs and files are observed only if the policy denies "
        "`ptrace`");
  }
  return {};
}

bool WatchesFilesOrPrograms(const AlertRule& alert) {
  const auto has = [&](const char* kind) { return llvm::is_contained(alert.kinds, kind); };
  const auto is_path = [](const std::string& text) { return text.find('/') != std::string::npos; };
  return has("exec") || has("file") || llvm::is_contained(alert.anomalies, Anomaly::kNewProgram) ||
         (has("any") && llvm::any_of(alert.matching, is_path));
}

std::string WithHome(const std::string& glob) {
  if (glob != "~" && !glob.starts_with("~/")) return glob;
  std::string result;
  const Places places = Places::Current();
  for (const char c : places.home) {
    if (llvm::StringRef("*?[\\").contains(c)) result += '\\';
    result += c;
  }
  if (result.ends_with('/') && glob != "~") result.pop_back();
  return result + glob.substr(1);
}

}  // namespace cordon
