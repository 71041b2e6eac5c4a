#include "runtime-enforcer/commands/changes/index_update.h"

#include <array>
#include <cstdio>

#include "runtime-enforcer/commands/changes/ref_sides.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/scope_exit.h"

namespace cordon::overlay {
namespace {

// Replaces `index` as git does, under index.lock. `produce` runs once the lock is held, and returns
// the file to copy, which may be absent.
llvm::Error ReplaceIndex(const std::string& index,
                         llvm::function_ref<llvm::Expected<std::string>()> produce) {
  const std::string lock = index + ".lock";
  const UniqueFd file(::open(lock.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return SysError("take git's lock", lock);
  bool renamed = false;
  const ScopeExit unlock([&] {
    if (!renamed) ::unlink(lock.c_str());
  });
  CORDON_ASSIGN(const std::string source, produce());
  CORDON_ASSIGN(const std::optional<struct stat> exists, StatusOf(source));
  if (!exists) return RemoveTree(index);
  CORDON_TRY(CopyContent(source, file, lock));
  if (struct stat old; ::lstat(index.c_str(), &old) == 0) {
    // git distrusts each entry that is as young as the index, and must go on doing so.
    const std::array times = {old.st_atim, old.st_mtim};
    if (!TakeOwner(file, old) || ::fchmod(file.get(), old.st_mode & ACCESSPERMS) != 0 ||
        ::futimens(file.get(), times.data()) != 0) {
      return SysError("write", lock);
    }
  }
  renamed = ::fsync(file.get()) == 0 && ::rename(lock.c_str(), index.c_str()) == 0;
  return renamed ? llvm::Error::success() : SysError("replace", index);
}

}  // namespace

std::set<std::string> Differences(const GitEntries& a, const GitEntries& b) {
  std::set<std::string> paths;
  for (const auto& [path, entry] : a) {
    if (ValueOf(b, path) != entry) paths.insert(path);
  }
  for (const auto& [path, entry] : b) {
    if (!a.contains(path)) paths.insert(path);
  }
  return paths;
}

GitEntries MergeIndexes(const GitEntries& base, const GitEntries& host, const GitEntries& run,
                        const std::set<std::string>& committed) {
  GitEntries changes;
  for (const std::string& path : Differences(host, run)) {
    if (ValueOf(host, path) == ValueOf(base, path) || committed.contains(path))
      changes[path] = ValueOf(run, path);
  }
  return changes;
}

llvm::Error UpdateIndex(const Quarantine& objects, const std::string& git_folder,
                        const GitEntries& changes, const std::set<std::string>& sparse,
                        UndoLog& undo) {
  if (changes.empty()) return llvm::Error::success();
  std::string removals;
  std::string additions;
  std::string skipped;
  for (const auto& [path, entry] : changes) {
    removals += "0 " + std::string(objects.id_size(), '0') + "\t" + path + '\0';
    for (const llvm::StringRef stage : Records(entry, '\n'))
      additions += stage.str() + "\t" + path + '\0';
    if (!entry.empty() && sparse.contains(path)) skipped += path + '\0';
  }
  const std::string index = ChildOf(git_folder, "index");
  const Git& git = objects.git();
  const auto produce = [&]() -> llvm::Expected<std::string> {
    CORDON_TRY(objects.CopyIn(index, "old-index"));
    CORDON_TRY(objects.CopyIn(index, "git/index"));
    CORDON_TRY(git.Run({"update-index", "-z", "--index-info"}, removals + additions).takeError());
    if (!skipped.empty())
      CORDON_TRY(
          git.Run({"update-index", "--skip-worktree", "-z", "--stdin"}, skipped).takeError());
    return objects.PathOf("git/index");
  };
  CORDON_TRY(ReplaceIndex(index, produce));
  undo.emplace_back([index, old = objects.PathOf("old-index")] {
    return !llvm::errorToBool(ReplaceIndex(index, [&] { return old; }));
  });
  return llvm::Error::success();
}

}  // namespace cordon::overlay
