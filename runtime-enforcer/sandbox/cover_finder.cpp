#include "runtime-enforcer/sandbox/cover_finder.h"

#include <algorithm>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {

MountStep::Kind KindOf(const Cover& rule) {
  return rule.kind == Cover::Kind::kHide ? MountStep::Kind::kHide : MountStep::Kind::kProtect;
}

llvm::Error CannotCoverOwn(const std::string& path) {
  return MakeError("cannot cover " + Quoted(path) + ": the sandbox has its own /proc and /dev");
}

bool CoverFinder::Shows(const std::string& on_host) const {
  return std::ranges::any_of(steps_, [&](const MountStep& step) {
    return step.ShowsHostFiles() && IsWithin(on_host, step.source);
  });
}

SearchOptions CoverFinder::OptionsFor(const CoverSearch& search) const {
  SearchOptions options{.heeds_signals = heeds_signals_};
  if (!hooks_.on_folder) return options;
  options.on_folder = [this, &search](const SearchPlace& place, const std::string& on_host) {
    if (search.scope == CoverSearch::Scope::kSandbox || Shows(on_host))
      hooks_.on_folder(search, place, on_host);
  };
  return options;
}

llvm::Expected<std::vector<size_t>> CoverFinder::Add(std::vector<Cover> rules,
                                                     std::vector<MountStep> view,
                                                     CoverSearch::Scope scope, CoverSet& covers) {
  std::vector<size_t> counts(rules.size());
  if (rules.empty()) return counts;
  const Host host = scope == CoverSearch::Scope::kSandbox ? host_ : Host{host_.cwd, host_.home};
  CORDON_ASSIGN(ViewSearch made, ViewSearch::Make(std::move(rules), host, std::move(view)));
  searches_.push_back({std::move(made), scope});
  const CoverSearch& search = searches_.back();
  CORDON_ASSIGN(const std::vector<SearchHit> hits, search.view.Everywhere(OptionsFor(search)));
  for (const SearchHit& hit : hits) {
    ++counts[hit.rule];
    CORDON_TRY(Apply(search, hit, covers));
  }
  return counts;
}

llvm::Error CoverFinder::AddHostFile(const std::string& path, Cover::Kind kind,
                                     const Origin& origin, CoverSet& covers) {
  if (!Shows(path) || !host_files_.emplace(path, kind).second) return llvm::Error::success();
  return Add({{.kind = kind, .pattern = {.rest = EscapeGlob(path.substr(1))}, .origin = origin}},
             {{.source = "/", .target = "/"}}, CoverSearch::Scope::kHostFile, covers)
      .takeError();
}

llvm::Error CoverFinder::Apply(const CoverSearch& search, const SearchHit& hit, CoverSet& covers) {
  const Cover& rule = search.view.rules()[hit.rule];
  if (search.scope == CoverSearch::Scope::kSandbox)
    return At(rule.origin, ApplyInside(hit.path, rule, covers));
  const std::string& real = hit.path.real;
  if (real.empty() || IsWithin(real, "/proc")) return llvm::Error::success();
  if (search.scope == CoverSearch::Scope::kHostFile) {
    covers.Follow(real, KindOf(rule), rule.origin);
    for (const std::string& link : hit.path.links)
      covers.Follow(link, MountStep::Kind::kPin, rule.origin);
  } else if (!IsWithin(real, "/dev")) {
    covers.FollowWhole(real, KindOf(rule), rule.origin);
  }
  return hit.path.links.empty() ? llvm::Error::success()
                                : AddHostFile(real, rule.kind, rule.origin, covers);
}

llvm::Error CoverFinder::ApplyInside(const WalkedPath& match, const Cover& rule, CoverSet& covers) {
  const MountStep::Kind kind = KindOf(rule);
  const Origin& origin = rule.origin;
  for (const std::string& link : match.links) {
    const std::optional<std::string> on_host = HostPathOf(steps_, link);
    if (!on_host) continue;
    covers.Follow(*on_host, MountStep::Kind::kPin, origin);
    if (&link != &match.links.back() || !match.real.empty()) continue;
    // It leads nowhere inside, but what it means on the host may be mounted at another path.
    const std::optional<WalkedPath> meant = ToOptional(Walk(*on_host));
    if (!meant || IsWithin(meant->real, "/dev")) continue;
    covers.FollowWhole(meant->real, kind, origin);
    CORDON_TRY(AddHostFile(meant->real, rule.kind, origin, covers));
  }
  if (match.real.empty()) return llvm::Error::success();
  const MountStep& provider = Providing(steps_, match.real);
  if (IsWithin(match.real, "/proc") ||
      (IsWithin(match.real, "/dev") && provider.origin.file.empty())) {
    // A link such as `.bash_history -> /dev/null` has nothing more to cover.
    if (!match.links.empty()) return llvm::Error::success();
    return CannotCoverOwn(match.real);
  }
  if (const std::optional<std::string> on_host = HostPathOf(steps_, match.real)) {
    covers.FollowWhole(*on_host, kind, origin);
    if (!match.links.empty()) CORDON_TRY(AddHostFile(*on_host, rule.kind, origin, covers));
    if (rule.kind == Cover::Kind::kProtect && hooks_.protects_too) {
      for (const std::string& path : hooks_.protects_too(rule, *on_host))
        CORDON_TRY(AddHostFile(path, rule.kind, origin, covers));
    }
    // A folder above a mount may be only a stub, which the `root` itself lacks.
    const auto leads_to = [&](const MountStep& step) { return IsWithin(step.target, match.real); };
    if (provider.is_root && std::ranges::any_of(steps_, leads_to))
      covers.Put(match.real, kind, true, origin);
  } else {
    covers.Put(match.real, kind, provider.is_folder, origin);
  }
  for (const MountStep& step : steps_) {
    if (!IsWithin(step.target, match.real)) continue;
    // A read-only folder needs no cover itself, but the mounts beneath it do.
    if (step.kind == MountStep::Kind::kTmpfs) covers.Put(step.target, kind, true, origin);
    if (step.ShowsHostFiles() && !step.origin.file.empty())
      covers.FollowWhole(step.source, kind, origin);
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
