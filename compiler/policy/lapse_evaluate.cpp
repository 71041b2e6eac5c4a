#include "compiler/policy/lapse_evaluate.h"

#include <algorithm>
#include <set>

#include "support/files.h"

namespace cordon {

std::vector<Cover> UntilPatterns(const std::vector<HostRule>& rules) {
  std::vector<Cover> covers;
  std::set<std::string> seen;
  for (const HostRule& rule : rules) {
    for (const Path& pattern : rule.until_read) {
      if (!seen.insert(pattern.ToString()).second) continue;
      covers.push_back({.pattern = pattern, .origin = rule.origin});
    }
  }
  return covers;
}

std::string UntilText(const HostRule& rule) {
  std::string text;
  for (const Path& pattern : rule.until_read) {
    text += (text.empty() ? " until read " : ", ") + GlobLiteral(pattern.ToString());
  }
  return text;
}

Policy WithCovers(const Policy& policy, std::vector<Cover> covers) {
  return {.lineage = policy.lineage,
          .params = policy.params,
          .workdir = policy.workdir,
          .mounts = policy.mounts,
          .covers = std::move(covers),
          .user = policy.user,
          .root = policy.root};
}

bool OutlastsRun(const FileView::Entry& entry) {
  return !entry.source.empty() || entry.mount->kind == MountKind::kKeep;
}

bool MayMatchIn(const FileView& view, bool (*wanted)(const FileView::Entry&)) {
  const std::string literal = view.patterns().front().LiteralStart();
  const std::string start = literal.empty() ? "/" : literal;
  return std::ranges::any_of(view.entries(), [&](const auto& each) {
    const auto& [target, entry] = each;
    return (view.Providing(start) == &entry || IsWithin(target, start)) && wanted(entry);
  });
}

LapseRules::LapseRules(const Policy& policy, const Places& places) {
  for (const Cover& cover : UntilPatterns(policy.network.hosts)) {
    watched_.emplace_back(WithCovers(policy, {cover}), places);
  }
}

void LapseRules::Read(std::string_view path, std::vector<Lapse>& lapses) const {
  for (const Watched& each : watched_) {
    const Path& pattern = each.policy.covers.front().pattern;
    const FileView::Entry* const entry = each.files.Providing(path);
    if (entry != nullptr && OutlastsRun(*entry) &&
        std::ranges::count(lapses, pattern, &Lapse::pattern) == 0 &&
        each.files.Decide(Access::kRead, path).reason == FileDecision::Reason::kHidden) {
      lapses.push_back({pattern, std::string(path)});
    }
  }
}

}  // namespace cordon
