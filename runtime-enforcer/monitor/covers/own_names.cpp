#include "runtime-enforcer/monitor/covers/own_names.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "runtime-enforcer/monitor/covers/git_query.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer {

bool OwnNames::HasBrought(const std::string& path, const CoverNames& covers) const {
  const auto found = FindAtOrAbove(arriving, path);
  return found != arriving.end() && InodeOf(covers.OnHost(found->first)) == found->second;
}

void OwnNames::Forget(const std::string& path) {
  for (auto name = names.lower_bound(path); name != names.end() && name->first.starts_with(path);) {
    name =
        IsWithin(name->first, path) && !name->second.awaited ? names.erase(name) : std::next(name);
  }
  EraseWithin(folders, path);
  EraseWithin(links, path);
}

ino_t InodeOf(const std::string& on_host) {
  struct stat status;
  return ::lstat(on_host.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool IsCopyOf(const std::string& copy, const std::string& original) {
  if (const std::optional<std::string> text = ReadPlainFile(copy))
    return text == ReadPlainFile(original);
  struct stat status;
  if (::lstat(copy.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || InodeOf(original) == 0)
    return false;
  const std::optional<std::vector<FolderEntry>> entries = ToOptional(ListFolder(copy));
  return entries && std::ranges::all_of(*entries, [&](const FolderEntry& entry) {
           return IsCopyOf(ChildOf(copy, entry.name), ChildOf(original, entry.name));
         });
}

llvm::Expected<std::string> SetAside(const std::string& on_host) {
  const UniqueFd folder = OpenStrictly(AT_FDCWD, ParentOf(on_host).c_str(), O_PATH | O_DIRECTORY);
  struct stat status;
  if (!folder || ::fstat(folder.get(), &status) != 0) return SysError("set aside", on_host);
  // The workload may have taken the right to write there away.
  if ((status.st_mode & S_IRWXU) != S_IRWXU)
    std::ignore = ::fchmodat(folder.get(), ".", status.st_mode | S_IRWXU, 0);
  const std::string name = LeafOf(on_host);
  for (int number = 1;; ++number) {
    std::string other = name.substr(0, 200) + (number > 1 ? "." + std::to_string(number) : "") +
                        std::string(kSetAsideSuffix);
    if (struct stat taken; ::fstatat(folder.get(), other.c_str(), &taken, AT_SYMLINK_NOFOLLOW) == 0)
      continue;
    if (::renameat(folder.get(), name.c_str(), folder.get(), other.c_str()) == 0) return other;
    return SysError("set aside", on_host);
  }
}

}  // namespace cordon::enforcer
