// Compares the `fetch`, `push`, `delete` and `tool` lines of two sides. Each search finds what one
// side, `has`, grants beyond the other, and runs once in each direction.
//
// These lines also take requests away from the HTTP lines, so there are three ways to grant more:
// by an operation, by requests that carry operations, and by no longer reading such requests.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "compiler/analysis/compare_sections.h"
#include "compiler/analysis/requests.h"
#include "compiler/policy/git_request.h"
#include "compiler/policy/operation_match.h"

namespace cordon::compare {
namespace {

using OperationKind = Operation::Kind;

struct OperationLine {
  const OperationRule* rule;
  bool lapsed = false;

  bool Grants() const { return !lapsed && rule->action != Action::kDeny; }
  bool IsTool() const { return rule->kind == OperationKind::kTool; }
};

// A host's blocks, or the `mcp` section.
struct OperationSide {
  std::vector<OperationLine> lines;
  Origin otherwise;                      // Where a denial is from, if no line matches.
  const HostRule* connection = nullptr;  // Null for the `mcp` section.

  const OperationLine* First(bool tools) const {
    const auto found = std::ranges::find(lines, tools, &OperationLine::IsTool);
    return found == lines.end() ? nullptr : &*found;
  }
};

OperationSide SideOf(const Blocks& blocks) {
  OperationSide side{{}, blocks.rules.front()->origin, blocks.connection};
  for (const HostRule* rule : blocks.rules) {
    for (const OperationRule& line : rule->operations) {
      side.lines.push_back({&line, blocks.HasLapsed(rule)});
    }
  }
  return side;
}

// Globs with the storage that a search needs.
class GlobSet {
 public:
  void Add(std::string glob, RequestPattern::Reading reading = RequestPattern::Reading::kAsWritten,
           std::optional<unsigned> group = std::nullopt) {
    patterns_.push_back({&lines_.emplace_back(HttpRule{.path = std::move(glob)}), group, reading});
  }
  const std::vector<RequestPattern>& patterns() const { return patterns_; }

 private:
  std::deque<HttpRule> lines_;
  std::vector<RequestPattern> patterns_;
};

std::string Lowered(std::string_view text) { return llvm::StringRef(text).lower(); }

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
      paths.Add(pass == Pass::kLenient ? Lowered(entry.rule->path) : entry.rule->path,
                spreads ? RequestPattern::Reading::kLenient : ReadingOf(entry));
    }
    std::set<std::vector<uint32_t>> seen;
    bool within_budget = true;
    const auto visit = [&](const RequestMatch& match) {
      const bool may_end_in_slash = pass == Pass::kAsWritten && kind_ == OperationKind::kTool;
      if (match.path.size() > 1 && match.path.ends_with('/') && !may_end_in_slash) return;
      if (within_budget && seen.insert(match.matched).second) within_budget = SearchNames(match);
    };
    return ForEachRequestPath(paths.patterns(), budget_, visit) && within_budget;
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
    const Outcome outcome = strictest.value_or(Outcome{Action::kAllow});
    if (!granted && outcome.action != Action::kDeny)
      return {Action::kDeny, sides_[side]->otherwise};
    const HostRule* const connection = sides_[side]->connection;
    if (connection == nullptr || outcome.action >= connection->action) return outcome;
    return {connection->action, connection->origin};
  }

  // Whether a line that the search did not match holds for this very spelling.
  bool IsRestrictedAnyway(const Operation& operation, const Outcome& found) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
      return Strictness(*entry.rule) > Strictness(found) && entry.side == kHas &&
             Restricts(*entry.rule, operation);
    });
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
    if (!as_written || IsRestrictedAnyway(operation, has)) {
      difference.note = "spelt in another way; keep the stricter line to rule it out";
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

// Finds what `has` grants beyond `other` at one host. Past the budget, the caller says so.
class BlockExcess {
 public:
  BlockExcess(const Blocks& other, const Blocks& has, const std::string& origin_url,
              StepBudget& budget, Differences& into)
      : other_blocks_(other),
        has_blocks_(has),
        other_(SideOf(other)),
        has_(SideOf(has)),
        origin_url_(origin_url),
        budget_(budget),
        into_(into) {}

  void Run() {
    using enum OperationKind;
    for (const OperationKind kind : {kFetch, kPush, kDelete, kTool}) {
      if (other_.First(kind == kTool) == nullptr || has_.First(kind == kTool) == nullptr) continue;
      OperationSearch search(other_, has_, kind, origin_url_, budget_, into_);
      if (search.Run(OperationSearch::Pass::kAsWritten)) {
        search.Run(OperationSearch::Pass::kLenient);
      }
    }
    CompareCarriers();
    FindUnread();
  }

 private:
  // A path that one of `globs` matches and that none of `covering` does.
  std::optional<std::string> PathBeyond(const std::string& glob,
                                        const std::vector<std::string>& covering) {
    if (llvm::is_contained(covering, glob)) return std::nullopt;
    GlobSet set;
    set.Add(glob, RequestPattern::Reading::kAnyParam, 0);
    for (const std::string& each : covering) set.Add(each, RequestPattern::Reading::kAsWritten, 1);
    std::optional<std::string> found;
    ForEachRequestPath(set.patterns(), budget_, [&](const RequestMatch& match) {
      if (!found && match.matched == std::vector<uint32_t>{0}) found = match.path;
    });
    return found;
  }

  // A path that a lenient server may read as one of `glob` and as one of `claimed`.
  std::optional<std::string> PathInBoth(const std::string& glob,
                                        const std::vector<std::string>& claimed) {
    std::optional<std::string> found;
    // The plain reading first, since it gives the better example.
    for (const auto reading :
         {RequestPattern::Reading::kAnyParam, RequestPattern::Reading::kLenient}) {
      GlobSet set;
      set.Add(Lowered(glob), reading, 0);
      for (const std::string& each : claimed) {
        set.Add(Lowered(each), RequestPattern::Reading::kAsWritten, 1);
      }
      ForEachRequestPath(set.patterns(), budget_, [&](const RequestMatch& match) {
        if (!found && match.matched.size() > 1 && match.matched.front() == 0) found = match.path;
      });
      if (found) break;
    }
    return found;
  }

  static std::vector<std::string> ToolPaths(const OperationSide& side, bool only_granting,
                                            std::string (*map)(std::string_view)) {
    std::set<std::string> paths;
    for (const OperationLine& line : side.lines) {
      if (line.IsTool() && (line.Grants() || !only_granting)) paths.insert(map(line.rule->path));
    }
    return {paths.begin(), paths.end()};
  }

  static std::string AsIs(std::string_view glob) { return std::string(glob); }

  // The requests that the lines of `has` let through must pass the HTTP lines of `other`: all of
  // them where `other` has no lines for the protocol, and else its `deny` and `ask` lines.
  void CompareCarriers() {
    HostRule read_by_both{.origin = other_.otherwise};
    HostRule read_by_one{.origin = other_.otherwise};
    read_by_both.http.emplace();
    read_by_one.http.emplace();
    const std::vector<std::string> granted = ToolPaths(other_, /*only_granting=*/true, AsIs);
    const std::vector<std::string> claimed = ToolPaths(other_, /*only_granting=*/false, AtOrBelow);
    std::set<std::pair<OperationKind, std::string_view>> seen;
    for (const OperationLine& line : has_.lines) {
      if (!line.Grants() || !seen.emplace(line.rule->kind, line.rule->path).second) continue;
      const bool in_both = line.IsTool() ? !PathBeyond(line.rule->path, granted)
                                         : other_.First(/*tools=*/false) != nullptr;
      if (line.IsTool() && !in_both && PathInBoth(line.rule->path, claimed)) {
        Report("http POST", PathBeyond(line.rule->path, granted).value_or("/"),
               {"deny", other_.otherwise}, {"allow", line.rule->origin},
               "as MCP, at a path for which no tool was granted");
        continue;
      }
      std::ranges::move(CarriersOf(*line.rule),
                        std::back_inserter(*(in_both ? read_by_both : read_by_one).http));
    }
    CompareWithHttpLines(read_by_both, /*other_reads=*/true);
    CompareWithHttpLines(read_by_one, /*other_reads=*/false);
  }

  void CompareWithHttpLines(const HostRule& carriers, bool other_reads) {
    if (carriers.http->empty()) return;
    // Where the protocol is read, HTTP lines only restrict, just as those of a lapsed rule do.
    const auto with_carriers = [&](Blocks blocks) {
      blocks.lapsed = blocks.rules;
      blocks.rules.push_back(&carriers);
      return blocks;
    };
    Differences found;
    CompareRequests(other_reads ? with_carriers(other_blocks_) : other_blocks_,
                    with_carriers(has_blocks_), origin_url_, budget_, found);
    // A change of `quiet` alone is found with the HTTP lines.
    std::erase_if(found,
                  [](const Difference& each) { return each.after.verdict.starts_with("deny"); });
    AddNewlyWider(std::move(found), "for what the git or `tool` lines permit", into_);
  }

  // The HTTP lines of `has` must not grant a request that only `other` would read.
  void FindUnread() {
    if (const OperationLine* const git = other_.First(/*tools=*/false);
        git != nullptr && has_.First(/*tools=*/false) == nullptr) {
      FindHttpGrants(GitRequestGlobs(), *git->rule, "git");
    }
    const std::vector<std::string> still_read = ToolPaths(has_, /*only_granting=*/false, AtOrBelow);
    std::set<std::string_view> seen;
    for (const OperationLine& line : other_.lines) {
      if (!line.IsTool() || !seen.insert(line.rule->path).second) continue;
      const std::string claimed = AtOrBelow(line.rule->path);
      if (PathBeyond(claimed, still_read)) FindHttpGrants({claimed}, *line.rule, "`tool`");
    }
  }

  void FindHttpGrants(const std::vector<std::string>& claimed, const OperationRule& reader,
                      const std::string& lines) {
    for (const HostRule* rule : has_blocks_.rules) {
      if (has_blocks_.HasLapsed(rule)) continue;
      for (const HttpRule& line : *rule->http) {
        if (line.action == Action::kDeny ||
            (reader.kind == OperationKind::kTool && !IsMcpMethod(line.method))) {
          continue;
        }
        if (const std::optional<std::string> path = PathInBoth(line.path, claimed)) {
          Report("http " + line.method, *path,
                 {"only what the " + lines + " lines permit", reader.origin},
                 {std::string(ActionName(line.action)), line.origin},
                 "unread, since the " + lines + " lines are gone; keep one, if only a `deny`");
        }
      }
    }
  }

  void Report(const std::string& start, const std::string& path, Difference::Side other,
              Difference::Side has, const std::string& note) {
    AddNewlyWider({{Effect::kWider,
                    "network",
                    start + " " + StringText(origin_url_ + path),
                    std::move(other),
                    std::move(has),
                    {},
                    note,
                    /*proved=*/false}},
                  note, into_);
  }

  const Blocks& other_blocks_;
  const Blocks& has_blocks_;
  OperationSide other_;
  OperationSide has_;
  const std::string& origin_url_;
  StepBudget& budget_;
  Differences& into_;
};

}  // namespace

void AddAsNarrower(Differences excess, Differences& into) {
  for (Difference& difference : excess) {
    if (difference.effect != Effect::kWider || !difference.proved) continue;
    difference.effect = Effect::kNarrower;
    std::swap(difference.before, difference.after);
    into.push_back(std::move(difference));
  }
}

void CompareOperations(const Blocks& before, const Blocks& after, const std::string& origin_url,
                       Purpose purpose, StepBudget& budget, Differences& into) {
  if (SideOf(before).lines.empty() && SideOf(after).lines.empty()) return;
  BlockExcess(before, after, origin_url, budget, into).Run();
  if (!budget.Spend(1)) {
    return into.push_back(Undecided("network", "operations at " + StringText(origin_url),
                                    before.rules.front()->origin, after.rules.front()->origin));
  }
  if (purpose == Purpose::kCeiling) return;
  Differences lost;
  BlockExcess(after, before, origin_url, budget, lost).Run();
  // Requests that are now read are narrower even where no example is proved.
  for (Difference& each : lost) {
    if (!each.before.verdict.starts_with("only what")) continue;
    each.proved = true;
    each.note.clear();
  }
  AddAsNarrower(std::move(lost), into);
}

void CompareMcp(const std::optional<McpRules>& before, const std::optional<McpRules>& after,
                Differences& into) {
  const auto excess = [](const std::optional<McpRules>& other, const std::optional<McpRules>& has) {
    if (!other) return Differences();
    if (!has) {
      return Differences{{Effect::kWider,
                          "mcp",
                          "any tool",
                          {"only what `mcp` permits", other->origin},
                          {"allow"}}};
    }
    std::array<OperationSide, 2> sides = {{{{}, other->origin}, {{}, has->origin}}};
    for (const OperationRule& line : other->tools) sides[0].lines.push_back({&line});
    for (const OperationRule& line : has->tools) sides[1].lines.push_back({&line});
    StepBudget budget{kBaseSteps + kStepsPerRule * (other->tools.size() + has->tools.size())};
    const std::string no_url;
    Differences found;
    if (!OperationSearch(sides[0], sides[1], OperationKind::kTool, no_url, budget, found)
             .Run(OperationSearch::Pass::kAsWritten)) {
      found.push_back(Undecided("mcp", "tools", other->origin, has->origin));
    }
    return found;
  };
  std::ranges::move(excess(before, after), std::back_inserter(into));
  AddAsNarrower(excess(after, before), into);
}

}  // namespace cordon::compare
