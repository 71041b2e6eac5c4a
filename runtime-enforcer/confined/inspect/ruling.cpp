#include "runtime-enforcer/confined/inspect/ruling.h"

#include <algorithm>

namespace cordon::enforcer {
namespace {

// Adds the ref to an earlier report that it `joins`, or else starts a report.
void Gather(std::vector<Report>& reports, const Report& request, const Deed& deed,
            const NetworkDecision& decision, llvm::function_ref<bool(const Report&)> joins) {
  ReportedOperation operation = Reported(deed);
  const auto earlier = std::ranges::find_if(reports, [&](const Report& report) {
    return !operation.refs.empty() && report.operation.kind == operation.kind && joins(report);
  });
  if (earlier != reports.end()) return earlier->operation.refs.push_back(operation.refs.front());
  Report& report = reports.emplace_back(request);
  report.operation = std::move(operation);
  report.Take(decision);
}

}  // namespace

ReportedOperation Reported(const Deed& deed) {
  using Kind = ReportedOperation::Kind;
  const auto& [kind, path, name] = deed.operation;
  if (kind == Operation::Kind::kTool)
    return {.kind = Kind::kTool, .name = name, .arguments = deed.arguments};
  ReportedOperation reported{kind == Operation::Kind::kFetch  ? Kind::kFetch
                             : kind == Operation::Kind::kPush ? Kind::kPush
                                                              : Kind::kDelete,
                             path};
  if (!name.empty()) reported.refs.push_back(name);
  return reported;
}

Ruling RuleOn(const std::vector<Deed>& deeds, const Report& request, Decider decide) {
  std::vector<std::pair<const Deed*, NetworkDecision>> decided;
  decided.reserve(deeds.size());
  for (const Deed& deed : deeds) decided.emplace_back(&deed, decide(deed.operation));
  // The strictest comes first, and so names its report's rule.
  std::ranges::stable_sort(decided, std::greater(), [](const auto& each) {
    const NetworkDecision& decision = each.second;
    return std::pair(decision.action, decision.action == Action::kDeny && !decision.quiet());
  });
  Ruling ruling;
  for (const auto& [deed, decision] : decided) {
    Gather(ruling.reports, request, *deed, decision, [](const Report& /*any*/) { return true; });
    if (decision.action != Action::kAsk) continue;
    // An approver sees every ref that a question is about.
    const std::string rule = decision.origin().ToString();
    Gather(ruling.questions, request, *deed, decision, [&rule](const Report& question) {
      return question.rule == rule && question.operation.refs.size() < kMaxReportedRefs;
    });
    if (ruling.questions.size() <= kMaxMcpBatch) continue;
    Report& report = ruling.reports.front();
    if (!report.refusal) {
      report.refusal = Refusal::kLimit;
      report.error = "it has too many refs to put to an approver";
    }
    break;
  }
  if (ruling.refuses()) return {{std::move(ruling.reports.front())}};
  return ruling;
}

std::vector<Deed> ToolCalls(const McpRequest& request, const std::string& path) {
  std::vector<Deed> deeds;
  for (const McpMessage& message : request.messages) {
    if (message.method == "tools/call")
      deeds.push_back({{Operation::Kind::kTool, path, message.tool}, message.arguments});
  }
  return deeds;
}

}  // namespace cordon::enforcer
