// Compares the `fetch`, `push`, `delete` and `tool` lines of two sides. Each search finds what one
// side, `has`, grants beyond the other, and runs once in each direction.
//
// These lines also take requests away from the HTTP lines, so there are three ways to grant more:
// by an operation, by requests that carry operations, and by no longer reading such requests.
#include <algorithm>
#include <set>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/analysis/operation_search.h"
#include "compiler/analysis/requests.h"
#include "compiler/policy/git_request.h"
#include "compiler/policy/operation_match.h"

namespace cordon::compare {
namespace {

OperationSide SideOf(const Blocks& blocks) {
  OperationSide side{{}, blocks.rules.front()->origin, blocks.connection};
  const HostPattern any{HostPattern::Kind::kAnyName};
  side.rules.hosts.push_back({blocks.connection->action, any});
  side.rules.lapses.emplace_back();
  for (const HostRule* rule : blocks.rules) {
    side.rules.hosts.push_back({.pattern = any,
                                .http = rule->http,
                                .operations = rule->operations,
                                .until_read = std::vector<Path>(blocks.HasLapsed(rule) ? 1 : 0)});
    for (const OperationRule& line : rule->operations) {
      side.lines.push_back({&line, blocks.HasLapsed(rule)});
    }
  }
  return side;
}

std::string Lowered(std::string_view text) { return llvm::StringRef(text).lower(); }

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
      FindMilderOperations(other_, has_, kind, origin_url_, budget_, into_);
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

// Marks each example of a request as proved or not, by what the evaluator says of it.
void ConfirmRequests(const OperationSide& before, const OperationSide& after,
                     const std::string& origin_url, std::span<Difference> differences) {
  for (Difference& each : differences) {
    llvm::StringRef example = each.example;
    if (!each.proved || !example.consume_front("http ")) continue;
    const auto [method, url] = example.split(' ');
    const auto decide = [method = method, path = url.trim('"').drop_front(origin_url.size())](
                            const OperationSide& side) {
      const NetworkDecision decision = DecideRequest(side.rules, AnyEndpoint(), method, path);
      return std::pair(decision.action, !decision.quiet());
    };
    if (each.effect == Effect::kWider ? decide(after) < decide(before)
                                      : decide(after) > decide(before))
      continue;
    each.proved = false;
    each.note = kNoteOnLines;
  }
}

}  // namespace

void AddAsNarrower(Differences excess, Differences& into) {
  for (Difference& difference : excess) {
    if (difference.effect != Effect::kWider || difference.before.verdict == "undecided") continue;
    if (difference.note.find("; keep") != std::string::npos) difference.note.clear();
    difference.effect = Effect::kNarrower;
    std::swap(difference.before, difference.after);
    into.push_back(std::move(difference));
  }
}

void CompareBlocks(const Blocks& before, const Blocks& after, const std::string& origin_url,
                   Purpose purpose, StepBudget& budget, Differences& into) {
  const auto is_plain = [](const HostRule* rule) { return rule->operations.empty(); };
  if (std::ranges::all_of(before.rules, is_plain) && std::ranges::all_of(after.rules, is_plain)) {
    return CompareRequests(before, after, origin_url, budget, into);
  }
  Differences found;
  CompareRequests(before, after, origin_url, budget, found);
  BlockExcess(before, after, origin_url, budget, found).Run();
  if (!budget.Spend(1)) {
    found.push_back(Undecided("network", "operations at " + StringText(origin_url),
                              before.rules.front()->origin, after.rules.front()->origin));
  } else if (purpose == Purpose::kReview) {
    Differences lost;
    BlockExcess(after, before, origin_url, budget, lost).Run();
    AddAsNarrower(std::move(lost), found);
  }
  ConfirmRequests(SideOf(before), SideOf(after), origin_url, found);
  std::ranges::move(found, std::back_inserter(into));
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
    Differences found;
    if (!FindMilderOperations(sides[0], sides[1], OperationKind::kTool, "", budget, found)) {
      found.push_back(Undecided("mcp", "tools", other->origin, has->origin));
    }
    return found;
  };
  std::ranges::move(excess(before, after), std::back_inserter(into));
  AddAsNarrower(excess(after, before), into);
}

}  // namespace cordon::compare
