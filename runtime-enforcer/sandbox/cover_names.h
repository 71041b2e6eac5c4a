// Says which cover a path has by its name, whether or not a file is there now and whether or not a
// mount lies over it. It looks at no file.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/sandbox/cover_finder.h"

namespace cordon::enforcer {

// The files that tell git which programs to run. git has to make and change them in everyday work,
// so under `std.git` what they say decides, and not only their name.
enum class GitFile { kNone, kConfig, kHooks, kCommonDir, kPointer /* A .git that is a file. */ };

inline constexpr std::string_view kGitPolicyFile = "std/git.cordon";

GitFile GitFileOf(const MountStep& cover);

// Whether git would run a file of this name in a hooks folder.
bool IsHookName(std::string_view name);

// Added to the name of what the workload made and may not leave in place.
inline constexpr std::string_view kSetAsideSuffix = ".set-aside";

struct NamedCover {
  std::optional<MountStep> cover;  // Its target is the path, or a folder above it.
  std::string anchor;              // As in NameMatch.
  bool by_policy = false;
  bool leads_on = false;

  // Whether only the standard library's rules cover it.
  bool IsLibrarys() const {
    return cover && !by_policy && !cover->origin.file.empty() && IsBuiltIn(cover->origin);
  }
};

class CoverNames {
 public:
  // Both must outlive it. `steps` has no covers.
  CoverNames(const std::vector<MountStep>& steps, const std::deque<CoverSearch>& searches);

  const MountStep& ProviderOf(std::string_view path) const;
  // Empty for what the sandbox makes itself.
  std::string OnHost(const std::string& path) const;

  // `path` is the workload's, and passes no link.
  NamedCover At(const std::string& path) const;
  // The cover that a file called .git has, where one would protect the config in such a folder.
  std::optional<MountStep> OfGitPointer(const std::string& path) const;

  // The covers that have been mounted, by their targets. Patterns do not tell all of them, because
  // some lie behind links.
  using Placed = std::map<std::string, MountStep, std::less<>>;
  const Placed& placed() const { return placed_; }
  void Place(const MountStep& cover) { placed_.insert_or_assign(cover.target, cover); }
  void ForgetWithin(const std::string& path);
  const MountStep* AnyBeneath(const std::string& folder) const;

 private:
  const std::vector<const MountStep*>& Overlapping(const MountStep& step) const;

  const std::vector<MountStep>& steps_;
  const std::deque<CoverSearch>& searches_;
  std::map<std::string_view, const MountStep*> by_target_;
  mutable std::map<const MountStep*, std::vector<const MountStep*>> overlapping_;
  Placed placed_;
};

// Erases the keys that are `path` or lie beneath it.
template <typename Sorted>
void EraseWithin(Sorted& paths, const std::string& path) {
  paths.erase(path);
  paths.erase(paths.lower_bound(path + '/'), paths.lower_bound(path + static_cast<char>('/' + 1)));
}

// The entry of `path`, or of the nearest folder above it that has one.
template <typename Sorted>
auto FindAtOrAbove(Sorted& paths, std::string_view path) {
  for (; !paths.empty() && !path.empty(); path = path.substr(0, path.rfind('/'))) {
    if (const auto found = paths.find(path); found != paths.end()) return found;
  }
  return paths.end();
}

}  // namespace cordon::enforcer
