// Compares HTTP blocks, method by method. The paths as written are compared exactly. A `deny` or
// `ask` line also matches any path that a lenient server would read as the line's path, and a
// second search shows that none of those is lost; where it cannot, the difference is not proved.
#include <algorithm>
#include <map>
#include <set>

#include "compiler/analysis/compare_sections.h"
#include "compiler/analysis/requests.h"
#include "compiler/policy/network_path.h"

namespace cordon::compare {
namespace {

// A line, and whether it grants what it matches. An `ask` line of a lapsed rule does not.
using Lines = std::vector<std::pair<const HttpRule*, bool>>;
using Reading = RequestPattern::Reading;

enum Role : uint8_t { kBefore, kAfter, kReach };

const HttpRule* Stricter(const HttpRule* a, const HttpRule* b) {
  return a == nullptr || Strictness(*b) > Strictness(*a) ? b : a;
}

auto Meaning(const Lines& lines) {
  std::set<std::tuple<Action, std::string_view, bool, bool>> meaning;
  for (const auto& [line, grants] : lines) {
    meaning.emplace(line->action, line->path, line->quiet, grants);
  }
  return meaning;
}

Outcome OutcomeOf(const Blocks& blocks, const HttpRule* line) {
  if (line == nullptr) return {Action::kDeny, blocks.rules.front()->origin};
  if (line->action >= blocks.connection->action) return {line->action, line->origin, line->quiet};
  return {blocks.connection->action, blocks.connection->origin};
}

class MethodComparison {
 public:
  MethodComparison(const Blocks& before, const Blocks& after, std::string_view method,
                   const std::string& origin_url, Differences& into)
      : blocks_{&before, &after}, method_(method), origin_url_(origin_url), into_(into) {}

  bool Run(const std::array<Lines, 2>& lines, StepBudget& budget) {
    const auto old_meaning = Meaning(lines[kBefore]);
    if (old_meaning == Meaning(lines[kAfter]) &&
        blocks_[kBefore]->connection->action == blocks_[kAfter]->connection->action) {
      return true;
    }
    for (const auto& [line, grants] : lines[kBefore])
      Add(kBefore, line, grants, Reading::kAsWritten);
    for (const auto& [line, grants] : lines[kAfter]) {
      const bool new_grant =
          grants && !old_meaning.contains({line->action, line->path, false, true});
      Add(kAfter, line, grants, new_grant ? Reading::kAnyParam : Reading::kAsWritten);
    }
    const auto as_written = [&](const RequestMatch& match) { CompareAsWritten(match); };
    if (!ForEachRequestPath(patterns_, budget, as_written)) return false;

    const auto restricts = [](const auto& line) { return line.first->action != Action::kAllow; };
    if (std::ranges::none_of(lines[kBefore], restricts)) return true;
    patterns_.clear();
    for (const Role role : {kBefore, kAfter}) {
      for (const auto& [line, grants] : lines[role]) {
        if (line->action != Action::kAllow) Add(role, line, grants, Reading::kAsWritten);
        if (role == kAfter && grants) Add(kReach, line, grants, Reading::kLenient);
      }
    }
    const auto lenient = [&](const RequestMatch& match) { CompareLenient(match); };
    return ForEachRequestPath(patterns_, budget, lenient);
  }

 private:
  // The groups of one role. A quiet deny is an action of its own.
  enum Rank : uint8_t { kAllows, kAsks, kOnlyAsks, kDenies, kDeniesQuietly, kActions };

  void Add(Role role, const HttpRule* line, bool grants, Reading reading) {
    Rank rank = kAllows;
    if (line->action == Action::kAsk) rank = grants ? kAsks : kOnlyAsks;
    if (line->action == Action::kDeny) rank = line->quiet ? kDeniesQuietly : kDenies;
    patterns_.push_back({line, unsigned{role} * kActions + rank, reading});
  }

  const HttpRule* Strictest(const std::vector<uint32_t>& matched, Role role,
                            const HttpRule* found = nullptr) const {
    for (const uint32_t index : matched) {
      const RequestPattern& pattern = patterns_[index];
      if (*pattern.group / kActions == role) found = Stricter(found, pattern.line);
    }
    return found;
  }

  Difference* Report(const std::string& path, const Outcome& before, const Outcome& after) {
    const Effect effect =
        Strictness(after) < Strictness(before) ? Effect::kWider : Effect::kNarrower;
    if (!reported_.emplace(effect, KeyOf(before.origin), KeyOf(after.origin)).second)
      return nullptr;
    if (after.action < before.action) blamed_.insert(KeyOf(before.origin));
    return &into_.emplace_back(Difference{
        effect, "network", "http " + std::string(method_) + " " + StringText(origin_url_ + path),
        before.Describe(), after.Describe()});
  }

  void CompareAsWritten(const RequestMatch& match) {
    // A lenient server reads "/a%2Fb/" as "/a/b", and not as the path without its final slash.
    const bool only_drops_slash = LenientRequestPath(match.path) + "/" == match.path;
    const std::vector<uint32_t> without_slash =
        only_drops_slash ? match.without_slash : std::vector<uint32_t>();
    const auto outcome = [&](Role role) {
      const bool decides = std::ranges::any_of(match.matched, [&](uint32_t index) {
        const unsigned group = *patterns_[index].group;
        return group / kActions == role && group % kActions != kOnlyAsks;
      });
      const HttpRule* const line = Strictest(without_slash, role, Strictest(match.matched, role));
      return OutcomeOf(*blocks_[role], decides ? line : nullptr);
    };
    const Outcome before = outcome(kBefore);
    const Outcome after = outcome(kAfter);
    if (Strictness(before) != Strictness(after)) Report(match.path, before, after);
  }

  void CompareLenient(const RequestMatch& match) {
    const HttpRule* const lost = Strictest(match.matched, kBefore);
    if (lost == nullptr || blamed_.contains(KeyOf(lost->origin))) return;
    // Lenient paths never end in "/".
    if (match.path.size() > 1 && match.path.ends_with('/')) return;
    for (const uint32_t index : match.matched) {
      if (*patterns_[index].group / kActions != kReach) continue;
      const Outcome after =
          OutcomeOf(*blocks_[kAfter], Strictest(match.matched, kAfter, patterns_[index].line));
      if (after.action >= lost->action) continue;
      if (Difference* const difference = Report(match.path, {lost->action, lost->origin}, after)) {
        difference->note =
            "spelt with %2F, ';' or a final '/'; keep the stricter line to rule it out";
        difference->proved = false;
      }
      return;
    }
  }

  std::array<const Blocks*, 2> blocks_;
  std::string_view method_;
  const std::string& origin_url_;
  Differences& into_;
  std::vector<RequestPattern> patterns_;
  std::set<std::tuple<Effect, OriginKey, OriginKey>> reported_;
  std::set<OriginKey> blamed_;
};

}  // namespace

void CompareRequests(const Blocks& before, const Blocks& after, const std::string& origin_url,
                     StepBudget& budget, Differences& into) {
  std::map<std::string_view, std::array<Lines, 2>> by_method;
  for (const Role role : {kBefore, kAfter}) {
    const Blocks& blocks = role == kBefore ? before : after;
    for (const HostRule* rule : blocks.rules) {
      const bool lapsed = blocks.HasLapsed(rule);
      for (const HttpRule& line : *rule->http) {
        if (lapsed && line.action == Action::kAllow) continue;
        by_method[line.method][role].emplace_back(&line, !lapsed && line.action != Action::kDeny);
      }
    }
  }
  for (const auto& [method, lines] : by_method) {
    if (budget.Spend(lines[kBefore].size() + lines[kAfter].size()) &&
        MethodComparison(before, after, method, origin_url, into).Run(lines, budget)) {
      continue;
    }
    into.push_back(Undecided("network", "requests to " + StringText(origin_url),
                             before.rules.front()->origin, after.rules.front()->origin));
    return;
  }
}

}  // namespace cordon::compare
