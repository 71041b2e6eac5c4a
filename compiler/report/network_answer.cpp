#include "compiler/report/network_answer.h"

#include "compiler/policy/lapse_evaluate.h"
#include "compiler/policy/level_traits.h"
#include "compiler/policy/network_budgets.h"
#include "compiler/policy/whole_operation.h"
#include "compiler/syntax/diagnostics.h"
#include "support/text.h"

namespace cordon::report {
namespace {

std::string WhyDecided(const NetworkDecision& decision) {
  using enum NetworkDecision::Reason;
  switch (decision.reason) {
    case kRule:
      break;
    case kDefault:
      return "no rule grants it";
    case kNotPublic:
      return "the address is not public";
    case kNoLine:
      return decision.inspect == NetworkDecision::Inspect::kGit
                 ? "no `fetch`, `push` or `delete` line matches"
                 : "no line of an HTTP block matches";
    case kAmbiguousPath:
      return "servers could read the path in different ways";
    case kLapsed:
      return "the grant lapses once " + Quoted(decision.lapse->file) + " is read";
    case kUpload:
      return "that is more than its `upload` allows";
    case kRate:
      return "that is faster than its `rate` allows";
  }
  return "";
}

Answer AnswerOf(const NetworkDecision& decision) {
  return {{.action = decision.action, .quiet = decision.quiet()},
          decision.origin(),
          WhyDecided(decision)};
}

Answer AnswerOnStdio(const Policy& policy, const std::string& tool) {
  if (!policy.mcp) {
    return {{Action::kAllow}, {}, "the policy has no `mcp` section, so no message is read"};
  }
  Answer answer = AnswerOf(DecideTool(*policy.mcp, tool));
  if (answer.origin.file.empty()) answer.origin = policy.mcp->origin;
  return answer;
}

NetworkDecision DecideAttempt(const NetworkRules& rules, const Endpoint& endpoint,
                              const Attempt& attempt) {
  if (attempt.kind == Attempt::Kind::kConnect) return DecideConnect(rules, endpoint);
  const NetworkDecision request =
      DecideRequest(rules, endpoint, attempt.method, attempt.request_path);
  if (attempt.kind == Attempt::Kind::kHttp) return request;
  return DecideWhole(rules, endpoint, request, attempt.operation);
}

std::optional<NetworkDecision> Overspent(const NetworkRules& rules, const Endpoint& endpoint,
                                         const Attempt& attempt) {
  NetworkBudgets budgets;
  if (attempt.upload) {
    if (auto denial = budgets.SpendBytes(rules, endpoint, *attempt.upload)) return denial;
  }
  if (!attempt.rate) return std::nullopt;
  const auto [count, window_ms] = *attempt.rate;
  for (uint64_t sent = 0; sent < count; ++sent) {
    const uint64_t now_ms = window_ms / count * sent + window_ms % count * sent / count;
    if (auto denial = budgets.SpendRequest(rules, endpoint, now_ms)) return denial;
  }
  return std::nullopt;
}

// What still limits an attempt that is granted.
std::string Proviso(const NetworkRules& rules, const Endpoint& endpoint, const Attempt& attempt,
                    const NetworkDecision& decision) {
  std::vector<std::string> parts;
  const HostRule* const block = FindHttpBlock(rules, endpoint);
  if (attempt.kind == Attempt::Kind::kConnect && block != nullptr) {
    parts.emplace_back(block->http ? "only for what an HTTP block permits" : "only for HTTP");
  }
  if (attempt.kind == Attempt::Kind::kHttp && !decision.also_plain) {
    using enum NetworkDecision::Inspect;
    if (decision.inspect == kGit) parts.emplace_back("only for what the git lines permit");
    if (decision.inspect == kMcp) parts.emplace_back("only for MCP, as the `tool` lines permit");
  }
  if (const auto left = NetworkBudgets().BytesLeft(rules, endpoint); left && !attempt.upload) {
    parts.push_back("for " + std::to_string(*left) + " bytes in all");
  }
  NetworkRules later = rules;
  for (const Cover& cover : UntilPatterns(rules.hosts)) {
    later.lapses.push_back({cover.pattern, cover.pattern.ToString()});
  }
  if (const Lapse* const lapse = DecideAttempt(later, endpoint, attempt).lapse) {
    parts.push_back("until " + Quoted(lapse->pattern.ToString()) + " is read");
  }
  return Listed(parts, "and");
}

}  // namespace

Answer AnswerOnNetwork(const Policy& policy, Isolation level, const FileView& files,
                       const Attempt& attempt) {
  if (attempt.endpoint.empty()) return AnswerOnStdio(policy, attempt.operation.name);
  if (!TraitsOf(level).has_namespaces) {
    return {{Action::kDeny}, {}, "level " + std::string(IsolationName(level)) + " has no network"};
  }
  NetworkRules rules = policy.network;
  if (!attempt.after_read.empty()) {
    const LapseRules until(policy, Places::Current());
    for (const Path& path : attempt.after_read) {
      const std::string inside = files.Inside(path);
      if (files.Decide(Access::kRead, inside).allowed) until.Read(inside, rules.lapses);
    }
  }
  const Endpoint endpoint = *Endpoint::Parse(attempt.endpoint);
  const NetworkDecision decision = DecideAttempt(rules, endpoint, attempt);
  Answer answer = AnswerOf(decision);
  if (decision.action == Action::kDeny) return answer;
  if (TraitsOf(level).is_machine && endpoint.name.empty() && endpoint.address.is_ipv6) {
    return {{Action::kDeny}, decision.origin(), "level microvm reaches an IPv6 host only by name"};
  }
  if (const auto denial = Overspent(rules, endpoint, attempt)) return AnswerOf(*denial);
  answer.reason = Proviso(rules, endpoint, attempt, decision);
  return answer;
}

}  // namespace cordon::report
