#include "support/folders.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "support/files.h"

namespace cordon {
namespace {

llvm::Expected<std::vector<FolderEntry>> ReadEntries(UniqueFd fd, const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(fd ? ::fdopendir(fd.get()) : nullptr,
                                                   ::closedir);
  if (!folder) return SysError("list", path);
  const int owned = fd.Release();
  std::vector<FolderEntry> entries;
  while (true) {
    errno = 0;
    const dirent* const entry = ::readdir(folder.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    unsigned char type = entry->d_type;
    if (type == DT_UNKNOWN) {
      struct stat status;
      if (::fstatat(owned, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT) continue;
        break;
      }
      type = IFTODT(status.st_mode);
    }
    entries.push_back({std::string(name), type});
  }
  if (errno != 0) return SysError("list", path);
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

// Empties the folder `name` in `top` by one level. Its subfolders move into `top` under new names,
// which join `pending`: so no depth exhausts the stack, the descriptors or PATH_MAX.
llvm::Error Flatten(int top, const std::string& name, std::vector<std::string>& pending,
                    uint64_t& moved) {
  const UniqueFd folder(::openat(top, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) return SysError("open", name);
  CORDON_ASSIGN(const std::vector<FolderEntry> entries,
                ReadEntries(UniqueFd(::openat(folder.get(), ".", O_RDONLY | O_CLOEXEC)), name));
  for (const FolderEntry& entry : entries) {
    const char* const leaf = entry.name.c_str();
    if (::unlinkat(folder.get(), leaf, entry.type == DT_DIR ? AT_REMOVEDIR : 0) == 0) continue;
    if (errno != ENOTEMPTY && errno != EEXIST) return SysError("remove", entry.name);
    if (::fchmodat(folder.get(), leaf, S_IRWXU, 0) != 0) return SysError("remove", entry.name);
    std::string unused = entry.name;
    if (name != ".") {
      struct stat status;
      do {
        unused = std::to_string(++moved);
      } while (::fstatat(top, unused.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0);
      if (::renameat(folder.get(), leaf, top, unused.c_str()) != 0)
        return SysError("remove", entry.name);
    }
    pending.push_back(std::move(unused));
  }
  return llvm::Error::success();
}

}  // namespace

UniqueFd OpenStrictly(int base, const char* path, uint64_t flags, uint64_t resolve) {
  const open_how how{.flags = flags | O_CLOEXEC, .resolve = resolve};
  while (true) {
    UniqueFd fd(static_cast<int>(::syscall(SYS_openat2, base, path, &how, sizeof how)));
    // Under RESOLVE_IN_ROOT, any rename on the machine during a step to `..` gives EAGAIN.
    if (fd || errno != EAGAIN || (resolve & RESOLVE_IN_ROOT) == 0) return fd;
  }
}

llvm::Expected<std::vector<FolderEntry>> ListFolder(const std::string& path, int base) {
  return ReadEntries(OpenStrictly(base, path.c_str(), O_RDONLY | O_DIRECTORY), path);
}

llvm::Error RemoveTree(const std::string& path, int base) {
  if (::unlinkat(base, path.c_str(), 0) == 0 || errno == ENOENT) return llvm::Error::success();
  if (errno != EISDIR || ::fchmodat(base, path.c_str(), S_IRWXU, 0) != 0)
    return SysError("remove", path);
  const UniqueFd top(::openat(base, path.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!top) return SysError("remove", path);
  std::vector<std::string> pending;
  uint64_t moved = 0;
  CORDON_TRY(Flatten(top.get(), ".", pending, moved));
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    CORDON_TRY(Flatten(top.get(), name, pending, moved));
    if (::unlinkat(top.get(), name.c_str(), AT_REMOVEDIR) != 0) return SysError("remove", path);
  }
  if (::unlinkat(base, path.c_str(), AT_REMOVEDIR) != 0) return SysError("remove", path);
  return llvm::Error::success();
}

llvm::Expected<TemporaryFolder> TemporaryFolder::Make(const std::string& parent,
                                                      const std::string& prefix) {
  std::string path = ChildOf(parent, prefix + "XXXXXX");
  if (::mkdtemp(path.data()) == nullptr) return SysError("write in", parent);
  return TemporaryFolder(std::move(path));
}

TemporaryFolder::~TemporaryFolder() {
  if (!path_.empty()) llvm::consumeError(RemoveTree(path_));
}

std::string TemporaryRoot(const char* otherwise) {
  const char* const named = std::getenv("TMPDIR");
  const std::string folder = named != nullptr && *named == '/' ? named : otherwise;
  return ToOptional(RealPath(folder)).value_or(folder);
}

int ErrnoOf(llvm::Error error) {
  int code = 0;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase& info) {
    code = info.convertToErrorCode().value();
  });
  return code;
}

}  // namespace cordon
