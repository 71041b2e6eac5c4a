#include "runtime-enforcer/commands/changes/apply.h"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <map>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/services/overlay/own_files.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using Type = FileState::Type;

constexpr size_t kMaxSingleSyncs = 256;  // Past this, one syncfs is faster.

std::string StagingPrefix(const std::string& run) { return ".cordon-apply-" + run + "-"; }

// Renames between two paths, neither of which may pass through a link.
bool Rename(const std::string& from, const std::string& to, unsigned flags) {
  const UniqueFd source = OpenOwn(ParentOf(from), O_PATH | O_DIRECTORY);
  const UniqueFd target = OpenOwn(ParentOf(to), O_PATH | O_DIRECTORY);
  if (!source || !target) return false;
  const Widened open_source(source, S_IWUSR | S_IXUSR);
  const Widened open_target(target, S_IWUSR | S_IXUSR);
  const std::string old_name = LeafOf(from);
  const std::string new_name = LeafOf(to);
  if (::renameat2(source.get(), old_name.c_str(), target.get(), new_name.c_str(), flags) == 0)
    return true;
  // NFS and some others take no flags.
  if (errno != EINVAL || flags != RENAME_NOREPLACE) return false;
  if (struct stat status;
      ::fstatat(target.get(), new_name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
    errno = EEXIST;
    return false;
  }
  return ::renameat(source.get(), old_name.c_str(), target.get(), new_name.c_str()) == 0;
}

bool SetFolderMode(const std::string& path, mode_t mode) {
  const UniqueFd folder = OpenOwn(path, O_PATH | O_DIRECTORY);
  return folder && ::chmod(PathOf(folder.get()).c_str(), mode) == 0;
}

llvm::Error RemoveFromTop(const std::string& path) {
  const UniqueFd top = OpenOwn(ParentOf(path), O_PATH | O_DIRECTORY);
  const Widened writable(top, S_IRWXU);
  return RemoveTree(path);
}

class Transaction {
 public:
  Transaction(const ChangeSet& set, const std::vector<Reviewed>& items) : set_(set) {
    for (const Reviewed& item : items) {
      if (item.IsChosen()) steps_.push_back({item});
    }
  }

  llvm::Error Run(pid_t caller, const std::function<llvm::Error(UndoLog&)>& last_step) {
    llvm::Error error = Commit(caller);
    if (!error && last_step) error = last_step(undo_);
    std::string outcome = "; nothing was changed";
    if (error && !RollBack()) {
      outcome = "; not all could be undone, and your earlier files are in";
      for (const auto& [overlay, folder] : staging_) {
        // Under another name, so that RemoveStaging leaves it.
        const std::string kept = ChildOf(ParentOf(folder), "kept" + LeafOf(folder));
        outcome += " " + Quoted(Rename(folder, kept, RENAME_NOREPLACE) ? kept : folder);
      }
      staging_.clear();
    }
    llvm::Error cleaning = llvm::Error::success();
    for (const auto& [overlay, folder] : staging_)
      cleaning = llvm::joinErrors(std::move(cleaning), RemoveFromTop(folder));
    if (!error) return cleaning;
    llvm::consumeError(std::move(cleaning));
    return MakeError(llvm::toString(std::move(error)) + outcome);
  }

 private:
  struct Step {
    const std::string& path() const { return item.change->path; }
    bool KeepsFolder() const { return item.now.is_folder() && item.wanted.is_folder(); }
    bool Swaps() const {
      return item.now.exists() && item.wanted.exists() && !item.now.is_folder() &&
             !item.wanted.is_folder();
    }

    const Reviewed& item;
    std::string staged;
  };

  llvm::Error Commit(pid_t caller) {
    for (Step& step : steps_) {
      CORDON_TRY(Stage(step));
      if (::getppid() != caller) return MakeError("the command was killed");
    }
    CORDON_TRY(SyncStaging());
    for (const Step& step : steps_) {
      if (step.item.now.is_folder())
        CORDON_TRY(ChangeMode(step, step.item.now.mode, step.item.now.mode | S_IRWXU));
    }
    for (const Step& step : llvm::reverse(steps_)) {
      if (step.item.now.exists() && !step.KeepsFolder() && !step.Swaps())
        CORDON_TRY(MoveAside(step));
    }
    for (const Step& step : steps_) {
      if (step.item.wanted.exists() && !step.KeepsFolder()) CORDON_TRY(PutInPlace(step));
    }
    CORDON_TRY(SyncFolders());
    for (const Step& step : llvm::reverse(steps_)) {
      if (!step.item.wanted.is_folder()) continue;
      const mode_t mode = step.KeepsFolder() ? step.item.now.mode : step.item.wanted.mode;
      CORDON_TRY(ChangeMode(step, mode | S_IRWXU, step.item.wanted.mode));
    }
    return llvm::Error::success();
  }

  bool RollBack() {
    bool whole = true;
    for (const std::function<bool()>& undo : llvm::reverse(undo_)) whole = undo() && whole;
    return whole;
  }

  llvm::Error Stage(Step& step) {
    const size_t overlay = step.item.change->overlay;
    if (!staging_.contains(overlay)) {
      const std::string& root = set_.overlays[overlay].source;
      const UniqueFd top = OpenOwn(root, O_PATH | O_DIRECTORY);
      if (!top) return SysError("write in", root);
      const Widened writable(top, S_IRWXU);
      CORDON_ASSIGN(TemporaryFolder folder,
                    TemporaryFolder::Make(root, StagingPrefix(LeafOf(set_.folder))));
      staging_[overlay] = folder.Keep();
      // Keeps it out of a `git add` that someone types meanwhile.
      CORDON_TRY(ReplaceFile(ChildOf(staging_[overlay], ".gitignore"), "*\n", S_IRUSR));
    }
    step.staged = staging_[overlay] + "/" + std::to_string(&step - steps_.data());
    const FileState& wanted = step.item.wanted;
    if (wanted.type == Type::kFile) return StageFile(step);
    if (!wanted.exists() || step.KeepsFolder()) return llvm::Error::success();
    const int result = wanted.is_folder() ? ::mkdir(step.staged.c_str(), wanted.mode | S_IRWXU)
                                          : ::symlink(wanted.text.c_str(), step.staged.c_str());
    return result == 0 ? llvm::Error::success() : SysError("write", step.path());
  }

  llvm::Error StageFile(const Step& step) const {
    const UniqueFd to = OpenStrictly(AT_FDCWD, step.staged.c_str(), O_RDWR | O_CREAT | O_EXCL);
    if (!to) return SysError("write", step.path());
    CORDON_TRY(step.item.merged ? WriteAll(to.get(), *step.item.merged, step.path())
                                : CopyContent(set_.CopyOf(*step.item.change), to, step.path()));
    ::lseek(to.get(), 0, SEEK_SET);
    CORDON_ASSIGN(const Digest digest, Sha256OfFile(to.get(), step.path()));
    if (Hex(digest) != step.item.wanted.digest)
      return MakeError("the copy of " + Quoted(step.path()) + " is not what the run left");
    CORDON_ASSIGN(const std::optional<struct stat> old, StatusOf(step.path()));
    if (step.Swaps() && old && !TakeOwner(to, *old))
      return SysError("keep the owner of", step.path());
    if (::fchmod(to.get(), step.item.wanted.mode) != 0 || (SyncsSingly() && ::fsync(to.get()) != 0))
      return SysError("write", step.path());
    return llvm::Error::success();
  }

  bool SyncsSingly() const { return steps_.size() <= kMaxSingleSyncs; }

  llvm::Error SyncStaging() const {
    for (const auto& [overlay, folder] : staging_) {
      const UniqueFd fd = OpenStrictly(AT_FDCWD, folder.c_str(), O_RDONLY);
      if (!SyncsSingly() && (!fd || ::syncfs(fd.get()) != 0)) return SysError("write", folder);
    }
    return llvm::Error::success();
  }

  // The run's copies are removed next, so the renames must be on the disk by then.
  llvm::Error SyncFolders() const {
    if (!SyncsSingly()) return SyncStaging();
    std::set<std::string> folders;
    for (const Step& step : steps_) {
      if (step.item.wanted.exists()) folders.insert(ParentOf(step.path()));
    }
    for (const std::string& folder : folders) {
      const UniqueFd fd = OpenStrictly(AT_FDCWD, folder.c_str(), O_RDONLY);
      if (fd && ::fsync(fd.get()) != 0 && errno != EINVAL) return SysError("write", folder);
    }
    return llvm::Error::success();
  }

  llvm::Error ChangeMode(const Step& step, mode_t from, mode_t to) {
    if (from == to) return llvm::Error::success();
    if (!SetFolderMode(step.path(), to)) return SysError("change the mode of", step.path());
    undo_.emplace_back([&step, from] { return SetFolderMode(step.path(), from); });
    return llvm::Error::success();
  }

  bool Move(const std::string& from, const std::string& to, unsigned flags = RENAME_NOREPLACE) {
    if (!Rename(from, to, flags)) return false;
    undo_.emplace_back([=] { return Rename(to, from, flags); });
    return true;
  }

  // The host may have changed since the review. What was moved aside no longer can, by its path.
  static llvm::Error CheckDisplaced(const Step& step, const std::string& displaced) {
    bool same = false;
    if (step.item.now.is_folder()) {
      CORDON_ASSIGN(const auto entries, ListOwn(displaced));
      same = entries.empty();
    } else {
      CORDON_ASSIGN(const FileState state, StateOf(displaced));
      same = state == step.item.now;
    }
    return same ? llvm::Error::success() : MakeError(Quoted(step.path()) + " changed just now");
  }

  llvm::Error MoveAside(const Step& step) {
    const std::string aside = step.staged + ".old";
    if (!Move(step.path(), aside)) return SysError("remove", step.path());
    return CheckDisplaced(step, aside);
  }

  llvm::Error PutInPlace(const Step& step) {
    if (step.Swaps()) {
      if (Move(step.staged, step.path(), RENAME_EXCHANGE)) return CheckDisplaced(step, step.staged);
      if (errno != EINVAL) return SysError("replace", step.path());
      CORDON_TRY(MoveAside(step));
    }
    return Move(step.staged, step.path()) ? llvm::Error::success()
                                          : SysError("create", step.path());
  }

  const ChangeSet& set_;
  std::vector<Step> steps_;
  std::map<size_t, std::string> staging_;
  UndoLog undo_;
};

}  // namespace

llvm::Error Apply(const ChangeSet& set, const std::vector<Reviewed>& items,
                  const std::function<llvm::Error(UndoLog&)>& last_step) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before);
  const pid_t caller = ::getpid();
  llvm::Error error = RunInChild([&] { return Transaction(set, items).Run(caller, last_step); },
                                 {.group = ChildOptions::Group::kOwnSession, .keep_signals = true});
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return error;
}

llvm::Error RemoveStaging(const ChangeSet& set) {
  std::vector<std::string> runs = set.continues;
  runs.push_back(LeafOf(set.folder));
  for (const View& overlay : set.overlays) {
    for (const FolderEntry& entry :
         ToOptional(ListOwn(overlay.source)).value_or(std::vector<FolderEntry>())) {
      const auto is_of = [&](const std::string& run) {
        return entry.name.starts_with(StagingPrefix(run));
      };
      if (std::ranges::any_of(runs, is_of))
        CORDON_TRY(RemoveFromTop(ChildOf(overlay.source, entry.name)));
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::overlay
