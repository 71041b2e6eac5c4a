#include "runtime-enforcer/sandbox/cover_names.h"

#include <algorithm>
#include <tuple>

#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

// git's files are the weakest, because they have exceptions. Of two alike, the inner one decides.
auto StrengthOf(const MountStep& cover) {
  return std::tuple(cover.kind, GitFileOf(cover) == GitFile::kNone, cover.target.size());
}

}  // namespace

GitFile GitFileOf(const MountStep& cover) {
  if (cover.kind != MountStep::Kind::kProtect || cover.origin.file != kGitPolicyFile)
    return GitFile::kNone;
  const std::string name = LeafOf(cover.target);
  if (name == "config" || name == "config.worktree") return GitFile::kConfig;
  if (name == "hooks") return GitFile::kHooks;
  if (name == "commondir") return GitFile::kCommonDir;
  return name.ends_with(".git") ? GitFile::kPointer : GitFile::kNone;
}

bool IsHookName(std::string_view name) { return name.find('.') == std::string_view::npos; }

CoverNames::CoverNames(const std::vector<MountStep>& steps, const std::deque<CoverSearch>& searches)
    : steps_(steps), searches_(searches) {
  for (const MountStep& step : steps) by_target_.emplace(step.target, &step);
}

const MountStep& CoverNames::ProviderOf(std::string_view path) const {
  const auto found = FindAtOrAbove(by_target_, path);
  return found == by_target_.end() ? *by_target_.at("/") : *found->second;
}

std::string CoverNames::OnHost(const std::string& path) const {
  const MountStep& step = ProviderOf(path);
  return step.ShowsHostFiles() ? Rebase(path, step.target, step.source) : "";
}

const std::vector<const MountStep*>& CoverNames::Overlapping(const MountStep& step) const {
  const auto [known, is_new] = overlapping_.try_emplace(&step);
  for (size_t i = 0; is_new && i < steps_.size(); ++i) {
    const MountStep& other = steps_[i];
    if (&other != &step && other.ShowsHostFiles() &&
        (IsWithin(step.source, other.source) || IsWithin(other.source, step.source))) {
      known->second.push_back(&other);
    }
  }
  return known->second;
}

NamedCover CoverNames::At(const std::string& path) const {
  NamedCover named;
  const MountStep& provider = ProviderOf(path);
  if (!provider.ShowsHostFiles()) return named;
  // `match` is of `seen`, which is another path of the same file.
  const auto consider = [&](const NameMatch& match, const std::string& seen) {
    named.leads_on |= match.leads_on;
    named.by_policy |= match.by_policy;
    if (match.rule == nullptr) return;
    const auto here = [&](const std::string& part) {
      const size_t cut = seen.size() - part.size();
      return cut + provider.target.size() >= path.size() ? provider.target
                                                         : path.substr(0, path.size() - cut);
    };
    MountStep cover{
        .kind = KindOf(*match.rule), .target = here(match.path), .origin = match.rule->origin};
    if (named.cover && StrengthOf(cover) <= StrengthOf(*named.cover)) return;
    named.cover = std::move(cover);
    named.anchor = match.anchor.empty() ? "" : here(match.anchor);
  };
  const std::string on_host = Rebase(path, provider.target, provider.source);
  for (const CoverSearch& search : searches_) {
    if (search.scope != CoverSearch::Scope::kSandbox) {
      const NameMatch match = search.view.Match(on_host, search.view.steps().front());
      // Such a file's cover does not reach a mount of a part of it, as an image in the store is.
      if (search.scope == CoverSearch::Scope::kHost || IsWithin(match.path, provider.source))
        consider(match, on_host);
      continue;
    }
    consider(search.view.Match(path, provider), path);
    for (const MountStep* const other : Overlapping(provider)) {
      if (!IsWithin(on_host, other->source)) continue;
      const std::string seen = Rebase(on_host, other->source, other->target);
      if (&ProviderOf(seen) == other) consider(search.view.Match(seen, *other), seen);
    }
  }
  for (auto found = FindAtOrAbove(placed_, path); found != placed_.end();
       found = FindAtOrAbove(placed_, ParentOf(found->first))) {
    if (named.cover && StrengthOf(found->second) < StrengthOf(*named.cover)) continue;
    if (!named.cover || named.cover->target != found->first) named.anchor.clear();
    named.cover = found->second;
  }
  return named;
}

std::optional<MountStep> CoverNames::OfGitPointer(const std::string& path) const {
  if (!path.ends_with("/.git")) return std::nullopt;
  std::optional<MountStep> cover = At(path + "/config").cover;
  if (!cover || GitFileOf(*cover) != GitFile::kConfig) return std::nullopt;
  cover->target = path;
  return cover;
}

void CoverNames::ForgetWithin(const std::string& path) { EraseWithin(placed_, path); }

const MountStep* CoverNames::AnyBeneath(const std::string& folder) const {
  const auto found = placed_.lower_bound(folder + '/');
  return found != placed_.end() && IsWithin(found->first, folder) ? &found->second : nullptr;
}

}  // namespace cordon::enforcer
