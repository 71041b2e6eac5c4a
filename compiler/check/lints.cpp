// A lint's name is its diagnostic's code. A waiver holds for the rules of its own policy and of
// that policy's ancestors, so a parent cannot waive what a child adds.
#include "compiler/check/lints.h"

#include <algorithm>
#include <array>
#include <map>

#include <llvm/ADT/STLExtras.h>

#include "compiler/analysis/blind_alerts.h"
#include "compiler/analysis/policy_lints.h"
#include "compiler/analysis/syscall_conflicts.h"
#include "compiler/analysis/syscall_lints.h"
#include "compiler/syntax/diag.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr std::array kWaysOut = {Diag::kEngineSocket, Diag::kRawDevice,      Diag::kWritableHome,
                                 Diag::kSysAdmin,     Diag::kPtrace,         Diag::kIoUring,
                                 Diag::kOpenEgress,   Diag::kMetadataService};
constexpr std::array kSlips = {
    Diag::kIdleAllow,   Diag::kShadowedRule, Diag::kNeverMatches,   Diag::kUnfiltered,
    Diag::kTwinSyscall, Diag::kClone3Errno,  Diag::kIdleCapability, Diag::kIdleMount,
    Diag::kIdleCover,   Diag::kIdleHost,     Diag::kIdleRequest,    Diag::kIdleSecret,
    Diag::kIdlePython,  Diag::kBlindAlert,   Diag::kIdleUntil,      Diag::kSideDoor};

std::string_view NameOf(Diag kind) {
  static const std::vector<std::string_view> codes = DiagnosticCodes();
  return codes[static_cast<size_t>(kind)];
}

class Linter {
 public:
  Linter(const SourceSet& sources, const Policy& policy, const LoadOptions& options,
         Diagnostics& diags)
      : sources_(sources), policy_(policy), options_(options), diags_(diags) {}

  void Run() {
    for (const SyscallFinding& finding : FindSyscallConflicts(policy_)) {
      if (finding.IsError()) {
        diags_.Report(sources_.SpanOf(finding.origin), Diag::kErrnoConflict, {finding.message});
      } else {
        Report(finding.origin, Diag::kIdleAllow, {finding.message});
      }
    }
    LintCapabilities();
    LintSyscalls();
    std::vector<PolicyLint> lints;
    if (IsThorough()) {
      lints = FindPolicyLints(policy_);
    } else {
      FindBlockLints(policy_, lints);
    }
    ReportTheRest(lints);
    if (options_.whole_file) LintAlerts();
    CheckWaivers();
  }

 private:
  // If false, the lints look only for rules that do not work as written, which keeps a launch fast.
  bool IsThorough() const { return options_.whole_file || options_.permitted_waivers; }

  void Report(const Origin& origin, Diag kind, std::initializer_list<std::string_view> arguments) {
    bool waived = false;
    for (const Waiver& waiver : policy_.waivers) {
      if (waiver.lint == NameOf(kind) && (waiver.origin.policy == origin.policy ||
                                          Overrides(policy_.lineage, waiver.origin, origin))) {
        used_.insert(&waiver);
        waived = true;
      }
    }
    if (waived) return;
    const bool is_way_out = llvm::is_contained(kWaysOut, kind);
    const ast::Span span = sources_.OwnSpanOf(origin, policy_);
    const bool elsewhere = span.file != sources_.SpanOf(origin).file;
    Diagnostic& diagnostic = diags_.Report(span, kind, arguments);
    if (elsewhere) diagnostic.Hint("the rule is at " + sources_.Where(origin));
    if (is_way_out && options_.permitted_waivers) {
      diags_.Report(span, Diag::kWayOutRefused, {Quoted(NameOf(kind))});
    }
  }

  std::string Where(const Origin& origin) const {
    return origin.file.empty() ? "the default" : sources_.Where(origin);
  }

  void LintCapabilities() {
    // Each name's deny in the most distant ancestor.
    std::map<std::string_view, const Origin*> denied;
    for (const CapabilityRule& rule : policy_.capabilities) {
      if (!rule.allow) denied[rule.name] = &rule.origin;
    }
    for (const CapabilityRule& rule : policy_.capabilities) {
      const auto deny = denied.find(rule.name);
      // A child that denies what a parent allows does so on purpose.
      if (!rule.allow || deny == denied.end() ||
          Overrides(policy_.lineage, *deny->second, rule.origin)) {
        continue;
      }
      Report(rule.origin, Diag::kIdleCapability, {Quoted(rule.name), Where(*deny->second)});
    }
  }

  void LintSyscalls() {
    constexpr std::array kKinds = {Diag::kNeverMatches, Diag::kUnfiltered,  Diag::kIoUring,
                                   Diag::kPtrace,       Diag::kClone3Errno, Diag::kTwinSyscall,
                                   Diag::kShadowedRule};
    for (const SyscallLint& lint : FindSyscallLints(policy_)) {
      const Diag kind = kKinds[static_cast<size_t>(lint.kind)];
      if (!IsThorough() &&
          (kind == Diag::kPtrace || kind == Diag::kTwinSyscall || kind == Diag::kShadowedRule)) {
        continue;
      }
      Report(lint.origin, kind, {Quoted(lint.syscall), Where(lint.other), lint.twin});
    }
  }

  void ReportTheRest(const std::vector<PolicyLint>& lints) {
    constexpr std::array kKinds = {Diag::kIdleHost,   Diag::kIdleRequest,     Diag::kIdleSecret,
                                   Diag::kIdleMount,  Diag::kIdleCover,       Diag::kEngineSocket,
                                   Diag::kRawDevice,  Diag::kWritableHome,    Diag::kSysAdmin,
                                   Diag::kOpenEgress, Diag::kMetadataService, Diag::kIdlePython,
                                   Diag::kIdleUntil,  Diag::kSideDoor};
    for (const PolicyLint& lint : lints) {
      const Diag kind = kKinds[static_cast<size_t>(lint.kind)];
      Report(lint.origin, kind, {lint.subject, Where(lint.other), lint.advice});
    }
  }

  // A run refuses every alert that cannot fire. Here, one that a child policy might fix is only a
  // warning.
  void LintAlerts() {
    for (const AlertRule& alert : policy_.audit.alerts) {
      const std::optional<Blindness> blind = WhyBlindAnywhere(alert, policy_);
      if (blind && blind->in_alert) {
        diags_.Report(sources_.SpanOf(alert.origin), Diag::kDeadAlert, {blind->message});
      } else if (blind) {
        Report(alert.origin, Diag::kBlindAlert, {blind->message});
      }
    }
  }

  void CheckWaivers() {
    for (const Waiver& waiver : policy_.waivers) {
      if (options_.permitted_waivers &&
          !llvm::is_contained(*options_.permitted_waivers, waiver.lint)) {
        diags_.Report(sources_.OwnSpanOf(waiver.origin, policy_), Diag::kWaiverRefused,
                      {Quoted(waiver.lint)});
      }
      // Only a run finds out whether a writable mount holds the home folder.
      const bool is_for_runs =
          waiver.lint == NameOf(Diag::kWritableHome) &&
          llvm::any_of(policy_.mounts, [](auto& mount) {
            return mount.kind == MountKind::kWrite || mount.kind == MountKind::kOverlay;
          });
      if (options_.whole_file && waiver.origin.policy == 0 && !used_.contains(&waiver) &&
          !is_for_runs) {
        diags_.Report(sources_.SpanOf(waiver.origin), Diag::kIdleWaiver, {Quoted(waiver.lint)});
      }
    }
  }

  const SourceSet& sources_;
  const Policy& policy_;
  const LoadOptions& options_;
  Diagnostics& diags_;
  std::set<const Waiver*> used_;
};

}  // namespace

void CheckWaiver(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  const ast::String& string = setting.strings.front();
  const std::optional<Expansion> reason = scope.Expand(string);
  if (!reason) return;
  if (llvm::StringRef(reason->text).trim().empty()) {
    scope.diags.Report(string.span, Diag::kBadValue,
                       {"reason", Quoted(reason->text), "say why the lint does not apply"});
  }
  for (const ast::Word& word : setting.words) {
    if (!llvm::is_contained(LintNames(), word.text)) {
      scope.diags.Report(word.span, Diag::kUnknownWord, {"lint", Quoted(word.text)})
          .Suggest(word.text, LintNames(), "expected " + QuotedChoices(LintNames()));
    } else if (std::ranges::count(layer.waivers, word.text, &Waiver::lint) == 0) {
      layer.waivers.push_back({word.text, reason->text, scope.OriginOf(word.span)});
    }
  }
}

void ReportLints(const SourceSet& sources, const Policy& policy, const LoadOptions& options,
                 Diagnostics& diags) {
  Linter(sources, policy, options, diags).Run();
}

}  // namespace cordon::check

std::span<const std::string_view> cordon::LintNames() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    std::ranges::transform(check::kWaysOut, std::back_inserter(all), check::NameOf);
    std::ranges::transform(check::kSlips, std::back_inserter(all), check::NameOf);
    return all;
  }();
  return names;
}
