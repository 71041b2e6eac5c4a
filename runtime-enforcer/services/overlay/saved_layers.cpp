#include "runtime-enforcer/services/overlay/saved_layers.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "runtime-enforcer/services/snapshot/files/walk.h"
#include "runtime-enforcer/services/snapshot/files/write.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::overlay {
namespace {

llvm::Expected<snapshot::Layers> LayersOf(const ChangeSet& set, size_t overlay) {
  return snapshot::Layers::Read(set.Store(), set.saved[overlay], snapshot::Ground::kHost);
}

llvm::Error WriteStacked(const ChangeSet& set, size_t overlay, const std::string& to) {
  const std::string& name = set.overlays[overlay].source;
  const UniqueFd upper = OpenOwn(set.Upper(overlay), O_PATH | O_DIRECTORY);
  struct stat status;
  if (!upper || ::fstat(upper.get(), &status) != 0) return SysError("open", set.Upper(overlay));
  CORDON_ASSIGN(const snapshot::Layers layers, LayersOf(set, overlay));
  CORDON_ASSIGN(
      const snapshot::Tree copies,
      snapshot::Walk(upper.get(), {.name = name, .is_layer = true, .is_changing = set.is_live}));
  CORDON_TRY(MakeDirectories(to, audit::kFolderMode));
  using snapshot::IfChanged;
  CORDON_TRY(snapshot::Write(snapshot::Stack(layers.Whole(), copies, snapshot::Ground::kHost),
                             OpenOwn(to, O_PATH | O_DIRECTORY).get(), name,
                             set.is_live ? IfChanged::kKeepWhatWasRead : IfChanged::kFail));
  if (::chmod(to.c_str(), (status.st_mode & ALLPERMS) | S_IRWXU) != 0) return SysError("write", to);
  return llvm::Error::success();
}

}  // namespace

bool HasCopy(const ChangeSet& set, size_t overlay, const std::string& path) {
  const auto has_it = [&](const std::string& id) {
    const std::string files = snapshot::FilesOfLayer(set.Store(), id);
    return audit::Exists(enforcer::Rebase(path, set.overlays[overlay].source, files));
  };
  return audit::Exists(set.CopyOf(overlay, path)) ||
         (!set.saved.empty() && std::ranges::any_of(set.saved[overlay], has_it));
}

llvm::Expected<std::vector<Change>> ScanOwnChanges(const ChangeSet& set) {
  std::vector<snapshot::Tree> beneath(set.overlays.size());
  for (size_t i = 0; i < beneath.size(); ++i) {
    CORDON_ASSIGN(const std::vector<FolderEntry> copies, ListOwn(set.Upper(i)));
    if (copies.empty()) continue;
    CORDON_ASSIGN(const snapshot::Layers layers, LayersOf(set, i));
    beneath[i] = layers.Whole();
  }
  return Scan(set, {}, beneath);
}

// If this is cut off, some overlays have the snapshot's files twice, which shows the same.
llvm::Error AbsorbSavedLayers(ChangeSet& set) {
  if (set.saved.empty()) return llvm::Error::success();
  if (set.saved.size() != set.overlays.size()) return SysError("read", set.folder, EBADMSG);
  CORDON_ASSIGN(WorkFolder work, WorkFolder::Make(ParentOf(set.folder)));
  const auto stack_all = [&]() -> llvm::Error {
    for (size_t i = 0; i < set.overlays.size(); ++i) {
      const std::string upper = set.Upper(i);
      const std::string stacked = enforcer::Rebase(upper, set.folder, work.folder.path());
      CORDON_TRY(WriteStacked(set, i, stacked));
      if (!set.is_live &&
          ::renameat2(AT_FDCWD, stacked.c_str(), AT_FDCWD, upper.c_str(), RENAME_EXCHANGE) != 0) {
        return SysError("replace", upper);
      }
    }
    return llvm::Error::success();
  };
  CORDON_TRY(snapshot::AsOwner(stack_all));
  set.saved.clear();
  if (!set.is_live) return SaveStart(set);
  set.stacked = std::make_shared<WorkFolder>(std::move(work));
  return llvm::Error::success();
}

}  // namespace cordon::overlay
