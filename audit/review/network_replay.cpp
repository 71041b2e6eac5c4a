#include "audit/review/network_replay.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/timestamp.h"
#include "compiler/policy/git_request.h"
#include "compiler/policy/network_path.h"
#include "compiler/policy/whole_operation.h"

namespace cordon::audit {
namespace {

// No `rate` allows more at once.
constexpr int64_t kMostRequestsAtOnce = 1'000'001;

constexpr uint64_t kReportDelayMs = 1000;

uint64_t AmountOf(const JsonObject& event, std::string_view name) {
  return std::max<int64_t>(event.Number(name).value_or(0), 0);
}

// An action is journalled when it ends.
uint64_t BeganMs(const JsonObject& event) {
  const Time end = ParseTime(event.Text("time")).value_or(Time());
  const uint64_t end_ms = std::max<int64_t>(end.time_since_epoch().count() / 1000, 0);
  return end_ms - std::min(end_ms, AmountOf(event, "duration_ms"));
}

}  // namespace

void NetworkReplay::Lapsed(const JsonObject& event) {
  const std::string path = event.Bytes("path");
  lapsed_at_ms_.emplace(event.Bytes("pattern"), BeganMs(event));
  if (path.starts_with('/') && event.Text("cause") != "lost-events") Read(path);
  for (const Cover& cover : UntilPatterns(rules_.hosts)) {
    if (cover.pattern.ToString() == event.Bytes("pattern") &&
        std::ranges::count(rules_.lapses, cover.pattern, &Lapse::pattern) == 0) {
      rules_.lapses.push_back({cover.pattern, path});
    }
  }
}

bool NetworkReplay::MayPrecedeLapse(const JsonObject& event,
                                    const NetworkDecision& decision) const {
  if (decision.lapse == nullptr || event.Text("verdict") != "allow") return false;
  const auto own = lapsed_at_ms_.find(decision.lapse->pattern.ToString());
  return own != lapsed_at_ms_.end() && BeganMs(event) < own->second + kReportDelayMs;
}

bool NetworkReplay::MayMissLapse() const {
  return std::ranges::any_of(rules_.hosts, [&](const HostRule& rule) {
    return !rule.until_read.empty() && FindLapse(rules_, rule) == nullptr;
  });
}

NetworkDecision NetworkReplay::DecideHttp(const JsonObject& event, const Endpoint& endpoint) const {
  using enum Operation::Kind;
  const std::string path = event.Bytes("path");
  const NetworkDecision request = DecideRequest(rules_, endpoint, event.Text("method"), path);
  const std::optional<std::string> normal = NormalizeRequestPath(path);
  if (request.action == Action::kDeny || !normal) return request;
  const auto decide = [&](Operation::Kind kind, const std::string& at, const std::string& name) {
    return DecideWhole(rules_, endpoint, request, {kind, at, name});
  };
  if (const std::string tool = event.Bytes("tool"); !tool.empty())
    return decide(kTool, *normal, tool);
  if (request.inspect != NetworkDecision::Inspect::kGit) return request;

  const GitRequest git = *ClassifyGitRequest(*normal);
  const std::string_view verb = event.Text("git");
  if (verb == "fetch" || git.service == GitRequest::Service::kUploadPack) {
    return decide(kFetch, git.repository, "");
  }
  const std::vector<std::string> refs = event.Strings("refs");
  if (verb.empty()) return request;
  if (refs.empty()) {
    // Before it names a ref, a push asks whether it may change any.
    NetworkDecision any = DecideAnyOperation(rules_, endpoint, kPush, git.repository);
    if (any.action == Action::kDeny && git.service != GitRequest::Service::kLfs) {
      const NetworkDecision deletion =
          DecideAnyOperation(rules_, endpoint, kDelete, git.repository);
      if (deletion.action != Action::kDeny) any = deletion;
    }
    return any.action == Action::kDeny ? any : request;
  }
  // The event says only of its first ref whether it was to be deleted.
  NetworkDecision strictest =
      decide(verb == "delete" ? kDelete : kPush, git.repository, refs.front());
  for (const std::string& ref : std::span(refs).subspan(1)) {
    const NetworkDecision milder =
        std::ranges::min(decide(kPush, git.repository, ref), decide(kDelete, git.repository, ref),
                         {}, &NetworkDecision::action);
    if (milder.action > strictest.action) strictest = milder;
  }
  return strictest;
}

std::optional<NetworkDecision> NetworkReplay::Spend(const JsonObject& event,
                                                    const Endpoint& endpoint, int64_t count) {
  if (event.Text("kind") == "http") {
    now_ms_ = std::max(now_ms_, BeganMs(event));
    for (int64_t left = std::min(count, kMostRequestsAtOnce); left > 0; --left) {
      if (auto denial = budgets_.SpendRequest(rules_, endpoint, now_ms_)) return denial;
    }
  }
  return budgets_.SpendBytes(rules_, endpoint,
                             AmountOf(event, "bytes_out") + event.Bytes("path").size());
}

std::string OperationDetail(const JsonObject& event) {
  if (const std::string tool = event.Bytes("tool"); !tool.empty()) return " tool " + tool;
  const std::vector<std::string> refs = event.Strings("refs");
  return refs.empty() ? "" : " to " + refs.front();
}

bool LacksOperation(const JsonObject& event, const NetworkDecision& decision) {
  if (decision.action == Action::kDeny || event.Text("method") != "POST") return false;
  if (decision.inspect == NetworkDecision::Inspect::kMcp) return event.Text("tool").empty();
  return decision.inspect == NetworkDecision::Inspect::kGit &&
         event.Text("path").ends_with("/git-receive-pack") &&
         (event.Text("git").empty() || event.Number("more_refs"));
}

}  // namespace cordon::audit
