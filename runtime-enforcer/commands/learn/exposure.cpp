#include "runtime-enforcer/commands/learn/exposure.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <llvm/ADT/STLExtras.h>

#include "compiler/check/load.h"
#include "compiler/policy/sensitive_paths.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::learn {
namespace {

constexpr size_t kMaxJudgedFiles = 200'000;

bool IsWithinAny(const std::string& path, std::initializer_list<const char*> folders) {
  return std::ranges::any_of(folders, [&](const char* folder) { return IsWithin(path, folder); });
}

bool AllMayRead(const std::string& top) {
  std::vector<std::string> pending = {top};
  for (size_t judged = 0; !pending.empty(); ++judged) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    struct stat status;
    if (judged == kMaxJudgedFiles || ::lstat(path.c_str(), &status) != 0) return false;
    if (S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) != 0))
      continue;
    constexpr mode_t kListable = S_IROTH | S_IXOTH;
    if (!S_ISDIR(status.st_mode) || (status.st_mode & kListable) != kListable) return false;
    llvm::Expected<std::vector<FolderEntry>> entries = ListFolder(path);
    if (llvm::errorToBool(entries.takeError())) return false;
    for (const FolderEntry& entry : *entries) pending.push_back(ChildOf(path, entry.name));
  }
  return true;
}

bool AllMayReach(std::string path) {
  while (path != "/") {
    path = ParentOf(path);
    if (struct stat status; ::stat(path.c_str(), &status) != 0 || (status.st_mode & S_IXOTH) == 0)
      return false;
  }
  return true;
}

}  // namespace

std::string RealOrSame(const std::string& path) {
  std::error_code error;
  std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

Exposure::Exposure(const std::string& home) : home_(home), real_home_(RealOrSame(home)) {
  const LoadedPolicy loaded = LoadPolicyText("secrets.cordon", "policy p extends std.secrets {}");
  CORDON_CHECK(loaded.policy.has_value(), "the standard library is sound");
  for (const Cover& cover : loaded.policy->covers) {
    const char* const start = cover.pattern.base == Path::Base::kHome ? "**/" : "";
    if (const std::optional<PathGlob> glob = ParsePathGlob(start + cover.pattern.rest))
      secrets_.push_back(*glob);
  }
}

bool Exposure::IsSecret(const std::string& path) const {
  const std::string real = RealOrSame(path);
  return std::ranges::any_of(secrets_, [&](const PathGlob& glob) {
    return llvm::is_contained(MatchedDepths(glob, path), true) ||
           llvm::is_contained(MatchedDepths(glob, real), true);
  });
}

bool Exposure::IsPublic(const std::string& path) {
  const auto [known, added] = public_.try_emplace(path);
  if (!added) return known->second;
  const std::string real = RealOrSame(path);
  const bool in_home = home_.size() > 1 && IsWithin(real, real_home_);
  return known->second = !in_home && !IsBroad(real) &&
                         !IsWithinAny(real, {"/proc", "/dev", "/home", "/root"}) &&
                         AllMayReach(real) && AllMayRead(real);
}

bool Exposure::IsBroad(const std::string& path) const {
  return IsBroadFolder(RealOrSame(path), real_home_);
}

bool Exposure::IsSystem(const std::string& path) { return IsSystemPath(RealOrSame(path)); }

bool Exposure::IsHomeSetting(const std::string& path) const {
  return !home_.empty() && path.starts_with(ChildOf(home_, "."));
}

}  // namespace cordon::learn
