#include "runtime-enforcer/alerts/blind.h"

#include <string_view>
#include <vector>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "audit/review/glob.h"
#include "compiler/policy/file_evaluate.h"
#include "compiler/policy/kernel_abi.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

bool IsSilent(const Verdict& verdict) { return verdict.action == Action::kAllow || verdict.quiet; }

// Whether the policy lets every such call go unjournalled.
bool IsSilent(std::string_view syscall, const SyscallRules& rules) {
  bool decided = false;
  for (const SyscallRule& rule : rules.rules) {
    if (rule.syscall != syscall) continue;
    if (!IsSilent(rule.verdict)) return false;
    decided = decided || rule.condition == nullptr;
  }
  return decided || IsSilent(rules.fallback.value);
}

// One alert and one of its patterns. Each answer is empty if that kind of event can raise it.
struct Sight {
  bool Admits(std::string_view verdict) const {
    return alert.verdicts.empty() || llvm::is_contained(alert.verdicts, verdict);
  }

  std::string OfPaths(std::string_view kind) const {
    if (!llvm::StringRef("/*?[").contains(text.front())) {
      return "a path is matched whole, so start the pattern with '/', '~/' or '*/'";
    }
    if (kind == "file" && !Admits("deny") && policy.audit.files.value != FileAudit::kAll) {
      return "allowed uses of files are observed only under `files all`";
    }
    return "";
  }

  std::string OfHosts() const {
    if (text.find('/') != std::string::npos) {
      return "the target of a network event is a host and a port, which has no '/'";
    }
    if (network == Network::kUnobserved && Admits("deny")) {
      return "a policy without network rules leaves attempts unrecorded; add "
             "`network { deny \"*\" }`";
    }
    return "";
  }

  std::string OfSyscalls() const {
    // Numbers that have no name are journalled so.
    if (glob.prefix().starts_with("syscall-")) return "";
    const auto matches = [this](std::string_view name) { return glob.Matches(name); };
    if (llvm::none_of(SyscallNames(), matches)) return "no syscall has such a name";
    // A guard may still deny a call that the policy allows.
    if (glob.is_literal() && Admits("allow") && IsSilent(text, policy.syscalls)) {
      return "a call that is allowed, or denied as `quiet`, is not observed; `log` it";
    }
    return "";
  }

  std::string Of(std::string_view kind) const {
    if (kind == "syscall") return OfSyscalls();
    const bool of_paths = kind == "file" || kind == "exec";
    if (!of_paths && kind != "dns" && kind != "connect" && kind != "http") return "";
    if (!Admits("allow") && !Admits("deny"))
      return "no file, program or host is answered by a kill";
    return of_paths ? OfPaths(kind) : OfHosts();
  }

  const AlertRule& alert;
  const Policy& policy;
  Network network;
  const std::string& text;
  const audit::Glob& glob;
};

}  // namespace

std::string WhyBlind(const AlertRule& alert, const Policy& policy, Network network) {
  const bool has_patterns = !alert.matching.empty();
  for (const std::string& pattern : has_patterns ? alert.matching : std::vector<std::string>{"*"}) {
    const std::string text = WithHome(pattern);
    llvm::Expected<audit::Glob> glob = audit::Glob::Parse(text);
    if (!glob) return llvm::toString(glob.takeError());
    const Sight sight{alert, policy, network, text, *glob};
    const auto sees = [&sight](const std::string& kind) { return sight.Of(kind).empty(); };
    if (!alert.anomalies.empty() || llvm::any_of(alert.kinds, sees)) continue;
    return "this alert could not fire" + (has_patterns ? " for " + Quoted(pattern) : "") + ": " +
           sight.Of(alert.kinds.front());
  }
  return "";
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

}  // namespace cordon::enforcer
