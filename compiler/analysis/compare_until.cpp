// Compares `until read`. A grant is at its most exposed once the workload has read every file that
// the grant's own patterns spare. So for each list of patterns on one side, this compares the two
// networks in that state: there the other side has lost each rule with a pattern that covers more.
//
// Patterns are compared by the host's files that they cover, since two policies may mount one
// folder at different paths.
#include <algorithm>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/compare_sections.h"
#include "compiler/policy/lapse_evaluate.h"

namespace cordon::compare {
namespace {

constexpr size_t kMaxFileComparisons = 256;

// An attempt to read a file that `pattern` of `other` covers, and that `has` may read while its
// `spared` patterns stay whole.
std::optional<Difference> ReadBeyond(const Policy& other, const Cover& pattern, const Policy& has,
                                     const HostRule& spared, const CompareFiles& compare) {
  std::vector<Cover> covers = UntilPatterns({spared});
  std::ranges::copy_if(has.covers, std::back_inserter(covers),
                       [](const Cover& cover) { return cover.kind == Cover::Kind::kHide; });
  for (Difference& each : compare(WithCovers(other, {pattern}), WithCovers(has, covers))) {
    if (each.effect == Effect::kWider &&
        (each.before.verdict.ends_with("(hidden)") || each.before.verdict == "undecided")) {
      return std::move(each);
    }
  }
  // A kept folder is no folder of the host, so there only the same pattern is known to do.
  const Policy alone = WithCovers(other, {pattern});
  const auto is_kept = [](const FileView::Entry& entry) {
    return entry.mount->kind == MountKind::kKeep;
  };
  if (std::ranges::count(has.mounts, MountKind::kKeep, &Mount::kind) == 0 ||
      std::ranges::count(spared.until_read, pattern.pattern) > 0 ||
      !MayMatchIn({alone, {"/home/~", "/(.)"}}, is_kept)) {
    return std::nullopt;
  }
  return Difference{.example = "read " + StringText(pattern.pattern.ToString()), .proved = false};
}

// What `has` grants beyond `other` once some files are read, and not before.
Differences ExcessAfterReads(const Policy& other, const Policy& has, const CompareFiles& compare) {
  const std::vector<Cover> patterns = UntilPatterns(other.network.hosts);
  if (patterns.empty()) return {};
  std::map<std::set<std::string>, const HostRule*> lists;
  for (const HostRule& rule : has.network.hosts) {
    std::set<std::string> list;
    for (const Path& pattern : rule.until_read) list.insert(pattern.ToString());
    if (rule.action != Action::kDeny) lists.try_emplace(std::move(list), &rule);
  }
  if (lists.size() * patterns.size() > kMaxFileComparisons) {
    return {Undecided("network", "until read", patterns.front().origin, {})};
  }
  Differences at_start;
  CompareNetwork(other.network, has.network, Purpose::kCeiling, at_start);
  const size_t known = at_start.size();
  for (const auto& [list, rule] : lists) {
    NetworkRules theirs = other.network;
    std::vector<std::string> reads;
    bool proved = true;
    for (const Cover& pattern : patterns) {
      const std::optional<Difference> read = ReadBeyond(other, pattern, has, *rule, compare);
      if (!read) continue;
      theirs.lapses.push_back({pattern.pattern});
      reads.push_back(read->example);
      proved = proved && read->proved;
    }
    if (reads.empty()) continue;
    NetworkRules ours = has.network;
    for (const Cover& pattern : UntilPatterns(ours.hosts)) {
      if (!list.contains(pattern.pattern.ToString())) ours.lapses.push_back({pattern.pattern});
    }
    Differences found;
    CompareNetwork(theirs, ours, Purpose::kCeiling, found);
    const std::string note = "after " + llvm::join(reads, " and ");
    for (Difference& each : found) {
      each.proved = each.proved && proved;
      each.note = note + (each.note.empty() ? "" : ", " + each.note);
    }
    AddNewlyWider(std::move(found), "", at_start);
  }
  return {at_start.begin() + static_cast<ptrdiff_t>(known), at_start.end()};
}

}  // namespace

void CompareUntil(const Policy& before, const Policy& after, Purpose purpose,
                  const CompareFiles& compare, Differences& into) {
  std::ranges::move(ExcessAfterReads(before, after, compare), std::back_inserter(into));
  if (purpose == Purpose::kReview) AddAsNarrower(ExcessAfterReads(after, before, compare), into);
}

}  // namespace cordon::compare
