// The `audit` section.
#include <algorithm>
#include <array>

#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "support/target_glob.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr std::array<std::string_view, 14> kEventKinds = {
    "lifecycle", "exec",     "syscall", "file",   "dns",  "connect", "http",
    "resource",  "approval", "alert",   "python", "tool", "secret",  "any"};
constexpr std::array<std::string_view, 3> kVerdicts = {"allow", "deny", "kill"};
constexpr std::array kAnomalies = {Anomaly::kNewHost, Anomaly::kNewProgram, Anomaly::kMoreBytesOut};
constexpr std::array kDepths = {FileAudit::kOff, FileAudit::kWrites, FileAudit::kDenied,
                                FileAudit::kAll};
constexpr uint64_t kMaxRateCount = 1'000'000;

template <typename T>
void AddOnce(const T& item, std::vector<T>& items) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

void CheckDepth(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  std::array<std::string_view, kDepths.size()> names;
  std::ranges::transform(kDepths, names.begin(), FileAuditName);
  const ast::Word& word = rule.words.front();
  const std::optional<size_t> index = scope.Choose(word, names, "depth of file auditing");
  if (!index) return;
  layer.choices.push_back({"'files' in 'audit'", word.text, rule.verb.span,
                           [depth = kDepths[*index]](Policy& policy, const Origin& origin) {
                             policy.audit.files = {depth, origin};
                           }});
}

void CheckSubjects(const ast::Statement& on, const Scope& scope, AlertRule& alert) {
  std::vector<std::string_view> names(kEventKinds.begin(), kEventKinds.end());
  std::ranges::transform(kAnomalies, std::back_inserter(names), AnomalyName);
  for (const ast::Word& word : on.words) {
    const std::optional<size_t> index = scope.Choose(word, names, "event or anomaly");
    if (!index) continue;
    if (*index < kEventKinds.size()) {
      AddOnce(word.text, alert.kinds);
    } else {
      AddOnce(kAnomalies[*index - kEventKinds.size()], alert.anomalies);
    }
  }
}

void CheckAlertOption(const ast::Statement& option, const Scope& scope, AlertRule& alert) {
  const std::string& name = option.verb.text;
  if (name == "on") CheckSubjects(option, scope, alert);
  if (name == "stop") alert.stop = true;
  if (name == "rate") {
    const std::optional<RequestRate> rate = CheckRate(option, scope.diags);
    if (rate) alert.rate = {rate->count, std::chrono::milliseconds(rate->window_ms)};
  }
  for (const ast::Word& word : option.words) {
    if (name == "to") AddOnce(word.text, alert.sinks);
    if (name == "verdict" && scope.Choose(word, kVerdicts, "verdict")) {
      AddOnce(word.text, alert.verdicts);
    }
  }
  for (const ast::String& string : option.strings) {
    const std::optional<Expansion> pattern = scope.Expand(string);
    if (!pattern) continue;
    const std::string problem =
        pattern->text.empty() ? "it cannot be empty" : Glob::Problem(pattern->glob);
    if (!problem.empty()) {
      scope.diags.Report(string.span, Diag::kBadValue, {"pattern", Quoted(pattern->text), problem});
      continue;
    }
    alert.matching.push_back(pattern->glob);
  }
}

void CheckAlert(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  constexpr size_t kMaxAlerts = 256;
  const ast::Word& name = rule.words.front();
  if (layer.alerts.size() == kMaxAlerts) {
    scope.diags.Report(name.span, Diag::kLimit, {"too many alerts", std::to_string(kMaxAlerts)});
    return;
  }
  scope.CheckOptions(rule, {"on", "verdict", "matching", "rate", "to", "stop"});
  const auto first = std::ranges::find(layer.alerts, name.text, &AlertRule::name);
  if (first != layer.alerts.end()) {
    scope.diags.Report(
        name.span, Diag::kRedeclared,
        {"the alert " + Quoted(name.text), scope.diags.Where(name.span.file, first->origin.line)});
  }
  AlertRule alert{.name = name.text, .origin = scope.OriginOf(name.span)};
  for (const ast::Statement& option : rule.options) CheckAlertOption(option, scope, alert);
  layer.alerts.push_back(std::move(alert));
}

}  // namespace

std::optional<RequestRate> CheckRate(const ast::Statement& option, Diagnostics& diags) {
  const auto count = ParseCount(option.words.front(), kMaxRateCount, diags);
  const auto window = ParseMilliseconds(option.words.back(), diags);
  if (!count || !window) return std::nullopt;
  return RequestRate{*count, *window};
}

void CheckAuditRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  if (rule.verb.text == "files") return CheckDepth(rule, scope, layer);
  if (rule.verb.text == "alert") return CheckAlert(rule, scope, layer);
  for (const ast::Word& sink : rule.Option("to")->words) {
    layer.choices.push_back({"the checkpoint sink " + Quoted(sink.text), "", sink.span,
                             [name = sink.text](Policy& policy, const Origin& origin) {
                               policy.audit.checkpoint_sinks.push_back({name, origin});
                             }});
  }
}

}  // namespace cordon::check
