#include "runtime-enforcer/confined/gateway/budgets.h"

#include <algorithm>

#include <llvm/Support/MathExtras.h>

#include "compiler/policy/network_budgets.h"
#include "runtime-enforcer/confined/gateway/loop.h"

namespace cordon::enforcer {
namespace {

NetworkBudgets& RunBudgets() {
  static NetworkBudgets budgets;
  return budgets;
}

uint64_t NowMs() {
  using std::chrono::milliseconds;
  return std::chrono::duration_cast<milliseconds>(SteadyClock::now().time_since_epoch()).count();
}

bool PayForRequest(const NetworkRules& rules, const Endpoint& endpoint, Report& report) {
  const std::optional<NetworkDecision> denial = RunBudgets().SpendRequest(rules, endpoint, NowMs());
  if (denial) report.Take(*denial);
  return !denial;
}

uint64_t SizeInHttp1(const HttpPart& part) {
  if (part.kind == HttpPart::Kind::kHead) return part.head.ToString().size();
  std::string trailers;
  if (!part.head.fields.empty()) AppendFields(trailers, part.head.fields);
  return part.bytes.size() + trailers.size();
}

}  // namespace

bool HasUploadBudget(const NetworkRules& rules, const Endpoint& endpoint) {
  return RunBudgets().BytesLeft(rules, endpoint).has_value();
}

bool PayForBytes(const NetworkRules& rules, const Endpoint& endpoint, uint64_t bytes,
                 Report& report) {
  const std::optional<NetworkDecision> denial = RunBudgets().SpendBytes(rules, endpoint, bytes);
  if (!denial) return true;
  report.Take(*denial);
  report.error = std::to_string(RunBudgets().BytesLeft(rules, endpoint).value_or(0)) +
                 " bytes are left, and it needs " + std::to_string(bytes);
  return false;
}

bool PayForPart(const NetworkRules& rules, const Endpoint& endpoint, const HttpPart& part,
                Report& report) {
  const std::optional<uint64_t> left = RunBudgets().BytesLeft(rules, endpoint);
  const uint64_t size = left ? SizeInHttp1(part) : 0;
  if (part.kind == HttpPart::Kind::kHead) {
    const uint64_t whole = llvm::SaturatingAdd(size, part.head.ContentLength().value_or(0));
    if (left && whole > *left) return PayForBytes(rules, endpoint, whole, report);
    if (!PayForRequest(rules, endpoint, report)) return false;
  }
  return !left || PayForBytes(rules, endpoint, size, report);
}

uint64_t SecondsToWait(const NetworkRules& rules, const Endpoint& endpoint) {
  return llvm::divideCeil(RunBudgets().WaitMs(rules, endpoint, NowMs()), 1000);
}

bool PayForName(const NetworkRules& rules, const Endpoint& endpoint, Report& report) {
  const bool spelled_out = std::ranges::any_of(rules.hosts, [&](const HostRule& rule) {
    return rule.pattern.kind == HostPattern::Kind::kName && rule.pattern.host == endpoint.name;
  });
  return spelled_out || PayForBytes(rules, endpoint, endpoint.name.size(), report);
}

}  // namespace cordon::enforcer
