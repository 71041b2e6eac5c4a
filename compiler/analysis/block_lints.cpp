// Lints for the git and `tool` lines, and for `until read`. Each finds a rule that protects less
// than it seems to, so a run reports them too. If the budget runs out, only a warning is lost.
#include <algorithm>

#include "compiler/analysis/compare_sections.h"
#include "compiler/analysis/host_index.h"
#include "compiler/analysis/policy_lints.h"
#include "compiler/policy/lapse_evaluate.h"
#include "compiler/policy/operation_match.h"
#include "support/text.h"

namespace cordon {
namespace {

std::string TypicalPath(std::string_view glob) { return TypicalName(Operation::Kind::kPush, glob); }

// Whether an HTTP line for every path could do by other means what `line` is there to limit.
bool CouldUndo(const HttpRule& request, const OperationRule& line) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  if (line.kind == Operation::Kind::kTool) return request.method == "POST";
  if (reads)
    return line.kind == Operation::Kind::kFetch &&
           (line.path != "/**" || line.action != Action::kAllow);
  return request.method != "OPTIONS";
}

class BlockLinter {
 public:
  BlockLinter(const Policy& policy, std::vector<PolicyLint>& into)
      : policy_(policy), hosts_(policy.network.hosts), into_(into) {}

  void Run() {
    if (policy_.mcp) FindIdleOperations(policy_.mcp->tools);
    if (std::ranges::all_of(hosts_, [](const HostRule& rule) {
          return rule.operations.empty() && rule.until_read.empty();
        })) {
      return;
    }
    for (const HostRule& rule : hosts_) index_.Add(rule.pattern, rule.action);
    for (const HostRule& rule : hosts_) {
      if (rule.pattern.kind == HostPattern::Kind::kPending) continue;
      FindIdleOperations(rule.operations);
      if (!rule.operations.empty()) FindRequestsBeside(rule);
      if (!rule.until_read.empty()) FindIdleUntil(rule);
    }
  }

 private:
  // The rules that match a typical host of `rule`, at one of its ports.
  std::vector<const HostRule*> Overlapping(const HostRule& rule) {
    std::vector<const HostRule*> rules;
    const std::vector<PortRange> ports = PortsOf(rule.pattern, rule.action);
    const auto overlaps = [&](PortRange other) {
      return std::ranges::any_of(
          ports, [&](PortRange own) { return own.first <= other.last && other.first <= own.last; });
    };
    for (const uint32_t number : index_.Matching(index_.Typical(rule.pattern))) {
      const HostRule& other = hosts_[number];
      if (!budget_.Spend(1)) return {};
      if (std::ranges::any_of(PortsOf(other.pattern, other.action), overlaps))
        rules.push_back(&other);
    }
    return rules;
  }

  // One for each place and kind, since a statement may name several hosts.
  void Add(PolicyLint lint) {
    if (seen_.emplace(lint.kind, compare::KeyOf(lint.origin)).second)
      into_.push_back(std::move(lint));
  }

  void FindIdleOperations(const std::vector<OperationRule>& lines) {
    for (const OperationRule& other : lines) {
      if (other.action == Action::kAllow || !budget_.Spend(lines.size())) continue;
      for (const OperationRule& line : lines) {
        if (line.action >= other.action || Overrides(policy_.lineage, other.origin, line.origin) ||
            !Restricts(other,
                       {line.kind, TypicalPath(line.path), TypicalName(line.kind, line.name)})) {
          continue;
        }
        // An `ask push` does not grant a deletion, so the `delete` line still does.
        if (other.kind != line.kind && other.action == Action::kAsk) continue;
        Add({PolicyLint::Kind::kIdleRequest, line.origin, Printable(line.ToString()),
             other.origin});
      }
    }
  }

  void FindRequestsBeside(const HostRule& rule) {
    for (const HostRule* other : Overlapping(rule)) {
      if (!other->http || !budget_.Spend(other->http->size() * rule.operations.size())) continue;
      for (const HttpRule& request : *other->http) {
        if (request.action == Action::kAllow)
          JudgeRequest(request, rule, other->pattern == rule.pattern);
      }
    }
  }

  void JudgeRequest(const HttpRule& request, const HostRule& rule, bool for_same_hosts) {
    const std::string subject = request.method + " " + Quoted(request.path);
    const auto taken = std::ranges::find_if(rule.operations, [&](const OperationRule& line) {
      return line.kind == Operation::Kind::kTool && request.method == "POST" &&
             MayReachServer(line.path, TypicalPath(request.path));
    });
    if (taken != rule.operations.end()) {
      if (for_same_hosts)
        Add({PolicyLint::Kind::kIdleRequest, request.origin, subject, taken->origin});
      return;
    }
    if (!request.path.starts_with("/*") || !request.path.ends_with("/**")) return;
    const OperationRule* undone = nullptr;
    for (const OperationRule& line : rule.operations) {
      // A line for writing is the better example.
      if (CouldUndo(request, line) && (undone == nullptr || undone->kind < line.kind))
        undone = &line;
    }
    if (undone == nullptr) return;
    // The later of the two lines made the combination, so its policy may waive the lint.
    Origin origin = request.origin;
    origin.policy = std::min(origin.policy, undone->origin.policy);
    Add({PolicyLint::Kind::kSideDoor, origin, subject, undone->origin,
         Quoted(OperationName(undone->kind))});
  }

  // Compares the rule's hosts before and after it lapses, together with each rule that lapses with
  // it.
  void FindIdleUntil(const HostRule& rule) {
    constexpr size_t kStepsPerComparison = 5'000;
    NetworkRules before;
    const HostRule* lasting = nullptr;
    for (const HostRule* other : Overlapping(rule)) {
      before.hosts.push_back(*other);
      if (other->action != Action::kDeny && other->until_read.empty()) lasting = other;
    }
    if (lasting == nullptr || !budget_.Spend(kStepsPerComparison * before.hosts.size())) return;
    NetworkRules after = before;
    for (const Cover& cover : UntilPatterns(after.hosts)) after.lapses.push_back({cover.pattern});
    Differences changes;
    compare::CompareNetwork(before, after, compare::Purpose::kReview, changes);
    if (!changes.empty()) return;
    Origin origin = rule.origin;
    origin.policy = std::min(origin.policy, lasting->origin.policy);
    Add({PolicyLint::Kind::kIdleUntil, origin, Quoted(rule.pattern.ToString()), lasting->origin});
  }

  const Policy& policy_;
  const std::vector<HostRule>& hosts_;
  std::vector<PolicyLint>& into_;
  HostIndex index_;
  std::set<std::pair<PolicyLint::Kind, compare::OriginKey>> seen_;
  StepBudget budget_{1'000'000};
};

}  // namespace

void FindBlockLints(const Policy& policy, std::vector<PolicyLint>& into) {
  BlockLinter(policy, into).Run();
}

}  // namespace cordon
