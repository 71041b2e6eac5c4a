#include "runtime-enforcer/confined/gateway/inspect/inspect_filter.h"

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/inspect/git_filter.h"
#include "runtime-enforcer/confined/gateway/inspect/mcp_filter.h"

namespace cordon::enforcer {

std::unique_ptr<HttpFilter> MakeInspectFilter(FilterLink& link, const HttpHead& request) {
  const NetworkDecision decision =
      DecideRequest(link.context().rules, link.endpoint(), request.method, request.target);
  switch (decision.inspect) {
    case NetworkDecision::Inspect::kGit:
      return std::make_unique<GitFilter>(link);
    case NetworkDecision::Inspect::kMcp:
      return std::make_unique<McpFilter>(link);
    case NetworkDecision::Inspect::kNone:
      break;
  }
  return nullptr;
}

void NameGitOperation(const HttpHead& request, Report& report) {
  const GitRoute route = RouteGit(request.method, request.target);
  if (route.fault.empty()) {
    report.operation = Reported({{route.Kind(), route.repository}});
  } else if (report.refusal == Refusal::kNoLine) {
    report.refusal = Refusal::kMalformed;
    report.error = route.fault;
  }
}

}  // namespace cordon::enforcer
