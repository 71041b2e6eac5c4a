// An operator's command may need any of the operator's files, so only the store is hidden. An empty
// mount covers it, and a second user namespace locks that mount.
#include "runtime-enforcer/confined/sender/hide_store.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include <filesystem>

#include "runtime-enforcer/os/landlock.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

llvm::Error WriteSetting(const std::string& path, const std::string& text) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file ? WriteAll(file.get(), text, path) : SysError("open", path);
}

llvm::Error EnterNamespaces() {
  const std::string user = std::to_string(::geteuid());
  const std::string group = std::to_string(::getegid());
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return SysError("create", "a user namespace");
  CORDON_TRY(WriteSetting("/proc/self/setgroups", "deny"));
  CORDON_TRY(WriteSetting("/proc/self/uid_map", user + " " + user + " 1"));
  return WriteSetting("/proc/self/gid_map", group + " " + group + " 1");
}

llvm::Error Cover(const std::string& store) {
  // The id maps of a process that is not dumpable belong to root.
  ::prctl(PR_SET_DUMPABLE, 1);
  CORDON_TRY(EnterNamespaces());
  if (::mount("none", store.c_str(), "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV, "mode=0") != 0) {
    return SysError("cover", store);
  }
  return EnterNamespaces();
}

// Where AppArmor restricts user namespaces, one can be made but is of no use, and cannot be left.
bool CanCover(const std::string& store) {
  return !llvm::errorToBool(RunInChild([&] { return Cover(store); }));
}

}  // namespace

llvm::Error HideStore(const std::string& store) {
  std::error_code error;
  if (IsWithin(fs::current_path(error).string(), store) && ::chdir("/") != 0) {
    return SysError("enter", "/");
  }
  return CanCover(store) ? Cover(store) : HideStoreByLandlock(store);
}

// Landlock cannot deny inside a tree that it allows, so each sibling of the store, and of each
// folder above it, is allowed.
llvm::Error HideStoreByLandlock(const std::string& store) {
  const int abi = LandlockAbi();
  if (abi == 0) return MakeError("keeping it from the store needs user namespaces or Landlock");
  const landlock::Ruleset ruleset(abi, landlock::Scope::kTrees);
  if (!ruleset) return SysError("create", "a Landlock ruleset");
  for (fs::path hidden = store; hidden.has_relative_path(); hidden = hidden.parent_path()) {
    std::error_code error;
    for (fs::directory_iterator entry(hidden.parent_path(), error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code ignored;
      if (entry->path() == hidden || entry->is_symlink(ignored)) continue;
      const UniqueFd path(::open(entry->path().c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      // What cannot be allowed stays out of reach.
      ruleset.Allow(path.get(),
                    entry->is_directory(ignored) ? landlock::kTreeRights : landlock::kFileRights);
    }
  }
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !ruleset.Enforce()) {
    return SysError("apply", "a Landlock ruleset");
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
