#include "runtime-enforcer/sandbox/cover_set.h"

#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxCovers = 20000;  // The kernel allows a namespace 100,000 mounts.

// The workload can open up a folder of the caller's that is closed now, and go deeper than a path
// can name. So where `path` is out of our reach, it becomes the last folder that is not.
bool FindReachable(std::string& path, struct stat& status) {
  while (::lstat(path.c_str(), &status) != 0) {
    if ((errno != EACCES && errno != ENAMETOOLONG) || path == "/") return false;
    path = ParentOf(path);
  }
  return true;
}

}  // namespace

void CoverSet::Put(const std::string& inside, Kind kind, bool is_folder, const Origin& origin) {
  MountStep& cover = covers_[inside];
  if (kind > cover.kind)
    cover = {.kind = kind, .target = inside, .is_folder = is_folder, .origin = origin};
}

void CoverSet::Follow(const std::string& real, Kind kind, const Origin& origin) {
  for (std::string& alias : table_.Aliases(real)) {
    const auto shows = [&](const MountStep& step) {
      return step.ShowsHostFiles() && IsWithin(alias, step.source);
    };
    struct stat status;
    if (std::ranges::none_of(steps_, shows) || !FindReachable(alias, status)) continue;
    for (const MountStep& step : steps_) {
      if (!shows(step)) continue;
      if (!step.writable && kind != Kind::kHide) continue;
      const std::string inside = Rebase(alias, step.source, step.target);
      if (&Providing(steps_, inside) != &step) continue;
      if (kind != Kind::kPin || inside != step.target)
        Put(inside, kind, S_ISDIR(status.st_mode), origin);
      if (!step.writable) continue;
      for (const std::string& folder : FoldersBetween(step.target, inside))
        Put(folder, Kind::kPin, true, origin);
    }
  }
}

void CoverSet::FollowWhole(const std::string& real, Kind kind, const Origin& origin) {
  Follow(real, kind, origin);
  std::vector<std::string> parts = table_.Aliases(real);
  for (const HostMount& mount : table_.mounts()) {
    if (mount.point == real || !IsWithin(mount.point, real)) continue;
    Follow(mount.point, kind, origin);
    std::ranges::move(table_.Aliases(mount.point), std::back_inserter(parts));
  }
  for (const MountStep& step : steps_) {
    const auto holds = [&](const std::string& part) { return IsWithin(step.source, part); };
    if (step.ShowsHostFiles() && !step.is_kept && std::ranges::any_of(parts, holds))
      Put(step.target, kind, step.is_folder, origin);
  }
}

bool CoverSet::IsAt(const std::string& inside, Kind kind) const {
  const auto cover = covers_.find(inside);
  return cover != covers_.end() && cover->second.kind >= kind;
}

bool CoverSet::IsBeneath(const std::string& inside, Kind kind) const {
  return std::ranges::any_of(FoldersBetween("/", inside),
                             [&](const std::string& folder) { return IsAt(folder, kind); });
}

bool CoverSet::Holds(const std::string& inside, Kind kind) const {
  return IsAt(inside, kind) || IsBeneath(inside, kind);
}

llvm::Expected<std::vector<MountStep>> CoverSet::Steps() const {
  std::vector<MountStep> pins;
  std::vector<MountStep> steps;
  for (const auto& [inside, cover] : covers_) {
    // A lookup starts beneath whatever is mounted over the root.
    if (inside == "/")
      return At(cover.origin, MakeError("cannot hide or protect the sandbox's whole root"));
    if (!IsBeneath(inside, Kind::kHide)) (cover.kind == Kind::kPin ? pins : steps).push_back(cover);
  }
  steps.insert(steps.begin(), pins.begin(), pins.end());
  if (steps.size() <= kMaxCovers) return steps;
  return MakeError("`hide` and `protect` need more than " + std::to_string(kMaxCovers) +
                   " mounts; name folders instead of their files");
}

}  // namespace cordon::enforcer
