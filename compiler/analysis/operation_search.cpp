// Takes one path for each way in which the lines' paths can match, and under it one ref or tool for
// each way in which the names of those lines can.
#include "compiler/analysis/operation_search.h"

#include <algorithm>
#include <map>
#include <set>

#include <llvm/ADT/StringRef.h>

#include "compiler/analysis/requests.h"
#include "compiler/policy/operation_match.h"
#include "compiler/policy/whole_operation.h"

namespace cordon::compare {
namespace {

// Finds the operations of one kind that `has` treats more mildly than `other`.
class OperationSearch {
 public:
  // kLenient reads each path as a `deny` or `ask` line does, and finds only such lines being lost.
  enum class Pass { kAsWritten, kLenient };

  OperationSearch(const OperationSide& other, const OperationSide& has, OperationKind kind,
                  const std::string& origin_url, StepBudget& budget, Differences& into)
      : sides_{&other, &has}, kind_(kind), origin_url_(origin_url), budget_(budget), into_(into) {
    std::set<std::string> shared;
    for (const size_t side : {kOther, kHas}) {
      for (const OperationLine& line : sides_[side]->lines) {
        const bool for_deletion =
            kind == OperationKind::kDelete && line.rule->kind == OperationKind::kPush;
        if (line.rule->kind != kind && !for_deletion) continue;
        const bool grants = line.Grants() && !for_deletion;
        if (!grants && line.rule->action == Action::kAllow) continue;
        const std::string text = line.rule->ToString();
        if (side == kOther) shared.insert(text);
        entries_.push_back({side, line.rule, grants, grants && !shared.contains(text)});
      }
    }
  }

  bool Run(Pass pass) {
    pass_ = pass;
    GlobSet paths;
    for (const Entry& entry : entries_) {
      // A repository with an escaped slash is refused, so only its case can differ.
      const bool spreads = pass == Pass::kLenient && kind_ == OperationKind::kTool &&
                           entry.side == kHas && entry.rule->action == Action::kAllow;
      paths.Add(
          pass == Pass::kLenient ? llvm::StringRef(entry.rule->path).lower() : entry.rule->path,
          spreads ? RequestPattern::Reading::kLenient : ReadingOf(entry));
    }
    std::map<std::vector<uint32_t>, std::string> examples;  // By the lines that match.
    const auto visit = [&](const RequestMatch& match) {
      const bool may_end_in_slash = pass == Pass::kAsWritten && kind_ == OperationKind::kTool;
      if (match.path.size() > 1 && match.path.ends_with('/') && !may_end_in_slash) return;
      // The root is a poor example of a repository.
      std::string& example = examples[match.matched];
      if (example.empty() || (example == "/" && kind_ != OperationKind::kTool))
        example = match.path;
    };
    return ForEachRequestPath(paths.patterns(), budget_, visit) &&
           std::ranges::all_of(
               examples, [&](const auto& each) { return SearchNames({each.second, each.first}); });
  }

 private:
  enum : uint8_t { kOther, kHas };

  struct Entry {
    size_t side;
    const OperationRule* rule;
    bool grants;
    bool is_new;  // A grant that only `has` makes. A required param in it may be anything.
  };

  static RequestPattern::Reading ReadingOf(const Entry& entry) {
    return entry.is_new ? RequestPattern::Reading::kAnyParam : RequestPattern::Reading::kAsWritten;
  }

  bool SearchNames(const RequestMatch& at) {
    if (kind_ == OperationKind::kFetch) {
      Compare({kind_, at.path}, at.matched);
      return true;
    }
    GlobSet names;
    for (const uint32_t index : at.matched) {
      const Entry& entry = entries_[index];
      const unsigned rank =
          entry.rule->action == Action::kDeny
              ? 3 + unsigned{entry.rule->quiet}
              : unsigned{entry.rule->action == Action::kAsk} + unsigned{!entry.grants};
      names.Add(NameAsPath(kind_, entry.rule->name), ReadingOf(entry), entry.side * 5 + rank);
    }
    return ForEachRequestPath(names.patterns(), budget_, [&](const RequestMatch& match) {
      const bool is_nested = match.path.find('/', 1) != std::string::npos;
      if (match.path.ends_with('/') || is_nested != (kind_ != OperationKind::kTool)) return;
      std::vector<uint32_t> matched;
      matched.reserve(match.matched.size());
      for (const uint32_t index : match.matched) matched.push_back(at.matched[index]);
      Compare({kind_, at.path, PathAsName(match.path)}, matched);
    });
  }

  // With `needs_grant`, a side that has no line to grant the operation denies it.
  Outcome OutcomeAt(size_t side, const std::vector<uint32_t>& matched, bool needs_grant) const {
    std::optional<Outcome> strictest;
    bool granted = !needs_grant;
    for (const uint32_t index : matched) {
      const Entry& entry = entries_[index];
      if (entry.side != side) continue;
      granted = granted || entry.grants;
      const Outcome outcome{entry.rule->action, entry.rule->origin, entry.rule->quiet};
      if (!strictest || Strictness(outcome) > Strictness(*strictest)) strictest = outcome;
    }
    Outcome outcome = strictest.value_or(Outcome{Action::kAllow});
    if (!granted && outcome.action != Action::kDeny)
      return {Action::kDeny, sides_[side]->otherwise};
    const HostRule* const connection = sides_[side]->connection;
    if (connection == nullptr || outcome.action >= connection->action) return outcome;
    return {connection->action, connection->origin};
  }

  // The search knows nothing of HTTP lines, nor of other spellings that a line matches.
  bool IsConfirmed(const Operation& operation) const {
    if (origin_url_.empty()) return true;
    const auto decide = [&](size_t side) {
      const NetworkRules& rules = sides_[side]->rules;
      const NetworkDecision request =
          DecideRequest(rules, AnyEndpoint(), "POST", CarrierPath(operation.kind, operation.path));
      const NetworkDecision whole = DecideWhole(rules, AnyEndpoint(), request, operation);
      return std::pair(whole.action, !whole.quiet());
    };
    return decide(kHas) < decide(kOther);
  }

  void Compare(const Operation& operation, const std::vector<uint32_t>& matched) {
    const bool as_written = pass_ == Pass::kAsWritten;
    // Where `other` has no `tool` line at all, its HTTP lines decide.
    if (as_written && !IsReadByOther(operation)) return;
    const Outcome other = OutcomeAt(kOther, matched, /*needs_grant=*/as_written);
    const Outcome has = OutcomeAt(kHas, matched, /*needs_grant=*/true);
    if (Strictness(has) >= Strictness(other) || (!as_written && has.action >= other.action) ||
        (!as_written && blamed_.contains(KeyOf(other.origin))) ||
        !reported_.emplace(KeyOf(other.origin), KeyOf(has.origin)).second) {
      return;
    }
    blamed_.insert(KeyOf(other.origin));
    const std::string server = origin_url_.empty() ? "" : StringText(origin_url_ + operation.path);
    Difference difference{Effect::kWider, origin_url_.empty() ? "mcp" : "network",
                          OperationText(kind_, server, StringText(operation.name)),
                          other.Describe(), has.Describe()};
    if (!IsConfirmed(operation)) {
      difference.note =
          as_written ? kNoteOnLines : "spelt in another way; keep the stricter line to rule it out";
      difference.proved = false;
    }
    into_.push_back(std::move(difference));
  }

  bool IsReadByOther(const Operation& operation) const {
    return kind_ != OperationKind::kTool || origin_url_.empty() ||
           std::ranges::any_of(sides_[kOther]->lines, [&](const OperationLine& line) {
             return line.IsTool() && MayReachServer(line.rule->path, operation.path);
           });
  }

  std::array<const OperationSide*, 2> sides_;
  OperationKind kind_;
  const std::string& origin_url_;
  StepBudget& budget_;
  Differences& into_;
  Pass pass_ = Pass::kAsWritten;
  std::vector<Entry> entries_;
  std::set<std::pair<OriginKey, OriginKey>> reported_;
  std::set<OriginKey> blamed_;
};

}  // namespace

bool FindMilderOperations(const OperationSide& other, const OperationSide& has, OperationKind kind,
                          const std::string& origin_url, StepBudget& budget, Differences& into) {
  OperationSearch search(other, has, kind, origin_url, budget, into);
  return search.Run(OperationSearch::Pass::kAsWritten) &&
         (origin_url.empty() || search.Run(OperationSearch::Pass::kLenient));
}

}  // namespace cordon::compare
