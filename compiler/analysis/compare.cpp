#include "compiler/analysis/compare.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "compiler/analysis/compare_sections.h"
#include "support/text.h"

namespace cordon {
namespace compare {

std::string ShowParams(const std::string& path) {
  std::string first = path.substr(0, path.find('/', 1));
  if (first.find("${") == std::string::npos) return path;
  const std::string rest = path.substr(first.size());
  std::ranges::replace(first, '|', '/');
  return first.substr(1) + rest;
}

std::string StringText(std::string_view text) {
  std::string shown = "\"";
  for (const char c : Printable(text)) shown += c == '"' ? "\\\"" : std::string(1, c);
  return shown + '"';
}

Difference Undecided(std::string_view section, const std::string& what, const Origin& before,
                     const Origin& after) {
  return {.section = section,
          .example = what,
          .before = {"undecided", before},
          .after = {"undecided", after},
          .note = "the rules are too complex to compare; simplify them",
          .proved = false};
}

}  // namespace compare

namespace {

using namespace compare;

Differences OnlyWider(Differences differences) {
  std::erase_if(differences, [](const Difference& each) { return each.effect != Effect::kWider; });
  return differences;
}

// A policy with no network rule has no gateway to journal its attempts. A policy with only denies
// has them in order to get a gateway.
void CompareJournalling(const NetworkRules& before, const NetworkRules& after, Differences& into) {
  const auto grants_nothing = [](const NetworkRules& rules) {
    return rules.secrets.empty() && rules.published.empty() &&
           std::ranges::all_of(rules.hosts,
                               [](const HostRule& rule) { return rule.action == Action::kDeny; });
  };
  if (before.hosts.empty() == after.hosts.empty() || !grants_nothing(before) ||
      !grants_nothing(after)) {
    return;
  }
  const auto side = [](const NetworkRules& rules) {
    return rules.hosts.empty() ? Difference::Side{"not journalled"}
                               : Difference::Side{"journalled", rules.hosts.front().origin};
  };
  into.push_back({after.hosts.empty() ? Effect::kWider : Effect::kNarrower, "audit",
                  "attempts to use the network", side(before), side(after)});
}

// Resolves symbolic links in as much of the path as exists.
std::string Resolved(const std::string& path) {
  std::error_code error;
  std::string real = std::filesystem::weakly_canonical(path, error);
  if (real.size() > 1 && real.ends_with('/')) real.pop_back();
  return error ? path : real;
}

// A `..` after a link leads elsewhere than its text says, so this starts from the path as written.
std::string ResolvedSource(const Mount& mount, const Places& places) {
  if (mount.source.base == Path::Base::kVariable) {
    const char* const value = std::getenv(mount.source.rest.c_str());
    return value != nullptr ? Resolved(value) : places.Absolute(mount.source);
  }
  return Resolved(Resolved(places.Absolute({mount.source.base}) + "/" + mount.source.rest));
}

// A cover also applies to a link's target. Only links before a pattern's first wildcard are
// followed.
void FollowLinksInCovers(FileView& view) {
  for (FileView::Pattern pattern : std::vector(view.patterns())) {
    const std::string start = pattern.LiteralStart();
    if (start.empty()) continue;
    const std::optional<std::string> on_host = pattern.on_host ? start : view.HostPathOf(start);
    if (!on_host) continue;
    const std::string real = Resolved(*on_host);
    if (real == *on_host) continue;
    pattern.glob.erase(pattern.glob.begin(), pattern.glob.begin() + std::ranges::count(start, '/'));
    view.CoverOnHost(real, std::move(pattern));
  }
}

}  // namespace

Differences ComparePolicies(const Policy& before, const Policy& after) {
  // This stops compiling when a policy gains a part, which must then be compared.
  [[maybe_unused]] const auto& [name, lineage, sources, params, isolation, workdir, capabilities,
                                syscalls, mounts, covers, network, limits, env, user, hostname,
                                root, audit, vm, python, minimums, terminal, mcp, waivers,
                                ceilings] = after;
  Differences differences;
  CompareSettings(before, after, differences);
  CompareRuntimes(before, after, Purpose::kReview, differences);
  CompareJournalling(before.network, after.network, differences);
  CompareSyscalls(before.syscalls, after.syscalls, Purpose::kReview, differences);
  ReviewFiles(before, after, differences);
  CompareNetwork(before.network, after.network, Purpose::kReview, differences);
  const auto review_files = [](const Policy& was, const Policy& now) {
    Differences found;
    ReviewFiles(was, now, found);
    return found;
  };
  CompareUntil(before, after, Purpose::kReview, review_files, differences);
  CompareMcp(before.mcp, after.mcp, differences);
  return differences;
}

Differences FindExcess(const Policy& ceiling, const Policy& policy, const Places& places) {
  Differences differences;
  CompareSettings(ceiling, policy, differences);
  CompareRuntimes(ceiling, policy, Purpose::kCeiling, differences);
  CompareSyscalls(ceiling.syscalls, policy.syscalls, Purpose::kCeiling, differences);
  const FileView most(ceiling, places);
  const FileView view(policy, places);
  CompareHostFiles(most, view, ShowParams, differences);
  CompareWhereAbsent(most, view, ShowParams, differences);
  AddCreatable(ceiling, policy, places, ShowParams, differences);
  BoundCopies(ceiling, policy, places, differences);
  BoundScratch(MountKind::kTmpfs, most, view, differences);
  BoundScratch(MountKind::kKeep, most, view, differences);
  CompareNetwork(ceiling.network, policy.network, Purpose::kCeiling, differences);
  const auto bound_files = [&](const Policy& was, const Policy& now) {
    Differences found;
    CompareHostFiles({was, places}, {now, places}, ShowParams, found);
    CompareWhereAbsent({was, places}, {now, places}, ShowParams, found);
    return found;
  };
  CompareUntil(ceiling, policy, Purpose::kCeiling, bound_files, differences);
  CompareMcp(ceiling.mcp, policy.mcp, differences);
  return OnlyWider(std::move(differences));
}

Differences FindExcessOnHost(const Policy& ceiling, const Policy& policy, const Places& places,
                             const FileView::Resolver& mounted) {
  const FileView::Resolver resolve = [&](const Mount& mount, const std::string& /*source*/) {
    return ResolvedSource(mount, places);
  };
  const auto bound_files = [&](const Policy& was, const Policy& now) {
    FileView most(was, places, resolve);
    FileView view(now, places, mounted ? mounted : resolve);
    FollowLinksInCovers(most);
    FollowLinksInCovers(view);
    Differences found;
    CompareHostFiles(most, view, ShowParams, found);
    return found;
  };
  Differences differences = bound_files(ceiling, policy);
  CompareUntil(ceiling, policy, Purpose::kCeiling, bound_files, differences);
  for (Difference& difference : differences) {
    if (!difference.proved) continue;
    if (difference.section != "network") difference.note.clear();
    difference.note +=
        std::string(difference.note.empty() ? "" : ", ") + "once symbolic links are resolved";
  }
  return OnlyWider(std::move(differences));
}

}  // namespace cordon
