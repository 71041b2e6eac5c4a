#include "runtime-enforcer/services/git/project_folders.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

std::vector<std::string> NamesIn(llvm::StringRef path) {
  llvm::SmallVector<llvm::StringRef> names;
  path.split(names, '/', -1, /*KeepEmpty=*/false);
  return {names.begin(), names.end()};
}

// Each part of `glob` that can be left over when its start has matched `folder`.
std::set<size_t> RestsAfter(const std::vector<std::string>& glob, const std::string& folder,
                            int flags) {
  std::set<size_t> rests = {0};
  for (const std::string& name : NamesIn(folder)) {
    std::set<size_t> next;
    for (size_t at : rests) {
      for (; at < glob.size() && glob[at] == "**"; ++at) next.insert(at);
      if (at < glob.size() && ::fnmatch(glob[at].c_str(), name.c_str(), flags) == 0)
        next.insert(at + 1);
    }
    rests = std::move(next);
  }
  return rests;
}

std::string AsGlob(const std::string& path) {
  std::string glob;
  for (const char each : path) {
    if (llvm::StringRef("*?[\\").contains(each)) glob += '\\';
    glob += each == '\n' ? '?' : each;
  }
  return glob;
}

}  // namespace

ProjectFolders::ProjectFolders(const std::vector<Mount>& mounts, const Host& host) {
  for (const Mount& mount : mounts) {
    const bool writable = mount.kind == MountKind::kWrite || mount.kind == MountKind::kOverlay;
    if ((!writable && mount.kind != MountKind::kRead) || IsBuiltIn(mount.origin)) continue;
    const std::optional<std::string> written = ToOptional(host.Expand(mount.source));
    const std::optional<std::string> real = written ? ToOptional(RealPath(*written)) : std::nullopt;
    const std::optional<std::string> target = ToOptional(host.Inside(mount.target));
    if (real && target) folders_.push_back({Normalised(*written), *real, *target, writable});
  }
}

std::optional<std::string> ProjectFolders::Inside(const std::string& real) const {
  for (const Folder& folder : folders_) {
    if (IsWithin(real, folder.real)) return Rebase(real, folder.real, folder.target);
  }
  return std::nullopt;
}

bool ProjectFolders::IsWritable(const WalkedPath& path) const {
  return std::ranges::any_of(folders_, [&](const Folder& folder) {
    const auto is_in = [&](const std::string& each) { return IsWithin(each, folder.real); };
    return folder.writable && (is_in(path.real) || std::ranges::any_of(path.links, is_in));
  });
}

std::vector<std::string> ProjectFolders::Translate(const std::string& pattern,
                                                   bool ignores_case) const {
  const std::vector<std::string> glob = NamesIn(pattern);
  const int flags = ignores_case ? FNM_CASEFOLD : 0;
  std::set<std::string> patterns;
  bool misleads = false;  // As written, it could match in a mount that has moved.
  for (const Folder& folder : folders_) {
    misleads |= folder.target != folder.real && !RestsAfter(glob, folder.target, flags).empty();
    for (const std::string& source : {folder.written, folder.real}) {
      for (const size_t rest : RestsAfter(glob, source, flags)) {
        std::string moved = AsGlob(folder.target);
        for (size_t i = rest; i < glob.size(); ++i) moved = ChildOf(moved, glob[i]);
        patterns.insert(std::move(moved));
      }
    }
  }
  // A linked worktree's repository is shown where it is on the host.
  if (!misleads) patterns.insert(pattern);
  return {patterns.begin(), patterns.end()};
}

}  // namespace cordon::enforcer
