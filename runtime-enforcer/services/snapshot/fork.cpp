#include "runtime-enforcer/services/snapshot/fork.h"

#include <sys/stat.h>

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/services/overlay/guards.h"
#include "runtime-enforcer/services/snapshot/files/private_folders.h"
#include "support/paths.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

using enforcer::MountStep;

llvm::Expected<Tree> ListingOfFolder(const Catalog& catalog, const SavedFolder& folder) {
  CORDON_ASSIGN(const Layers layers, Layers::Read(catalog.store(), folder.layers, folder.ground()));
  return layers.Whole();
}

llvm::Error CheckOverlays(const Snapshot& snapshot, const std::vector<MountStep>& steps) {
  const auto text = [](const auto& mount) {
    return Quoted(mount.source) + " at " + Quoted(mount.target);
  };
  std::vector<std::string> saved;
  std::vector<std::string> mounted;
  for (const SavedFolder& folder : snapshot.folders) {
    if (folder.is_overlay()) saved.push_back(text(folder));
  }
  for (const MountStep& step : steps) {
    if (!step.layers.empty()) mounted.push_back(text(step));
  }
  if (saved.empty() || saved == mounted) return llvm::Error::success();
  return MakeError("the policy needs the same overlays: " + llvm::join(saved, ", "));
}

// The way to a mount point may pass only through folders. The point itself must be free, unless the
// saved sandbox had a mount there too.
llvm::Error CheckMountPoint(const Catalog& catalog, const SavedFolder& folder,
                            const std::string& point) {
  std::vector<std::string> way = enforcer::FoldersBetween("/", point);
  if (!llvm::is_contained(folder.mount_points, point)) way.push_back(point);
  // Looking at the layers is quicker than reading their indexes.
  const auto is_plainly_free = [&](const std::string& id) {
    return std::ranges::all_of(way, [&](const std::string& path) {
      struct stat status;
      if (::lstat((FilesOfLayer(catalog.store(), id) + path).c_str(), &status) != 0)
        return errno == ENOENT;
      return S_ISDIR(status.st_mode) && path != point;
    });
  };
  if (std::ranges::all_of(folder.layers, is_plainly_free)) return llvm::Error::success();
  CORDON_ASSIGN(const Tree tree, ListingOfFolder(catalog, folder));
  for (const std::string& path : way) {
    const auto found = tree.find(path);
    if (found == tree.end() || (found->second.entry.is_folder() && path != point)) continue;
    return MakeError("its " + Quoted(Normalised(folder.target + path)) +
                     " is in the way of the mount at " + Quoted(Normalised(folder.target + point)));
  }
  return llvm::Error::success();
}

// Covers are laid on the host's files, so such a rule would leave a saved file uncovered.
llvm::Error CheckNewGuards(const Catalog& catalog, const Snapshot& snapshot,
                           std::vector<overlay::Guard> guards) {
  std::erase_if(guards, [&](const overlay::Guard& guard) {
    return std::ranges::any_of(snapshot.guards, [&](overlay::Guard earlier) {
      earlier.rule = guard.rule;
      return earlier == guard;
    });
  });
  if (guards.empty()) return llvm::Error::success();
  for (const SavedFolder& folder : snapshot.folders) {
    const std::string& top = folder.is_overlay() ? folder.source : folder.target;
    const overlay::ChangeSet set{.views = {{top, folder.target}}, .guards = guards};
    CORDON_ASSIGN(const overlay::Guards rules, overlay::Guards::Parse(set));
    CORDON_ASSIGN(const Tree tree, ListingOfFolder(catalog, folder));
    for (const auto& [path, item] : tree) {
      using Type = overlay::FileState::Type;
      const std::string rule =
          rules.Covering(Normalised(top + path),
                         item.entry.type == Entry::Type::kLink ? Type::kLink : Type::kFile);
      if (rule.empty()) continue;
      return MakeError("it has changed " + Quoted(Normalised(folder.target + path)) +
                       ", which is " + rule + "; the saved sandbox had no such rule");
    }
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Error CheckSize(const SavedFolder& folder, const MountStep& step) {
  if (step.size.empty() || folder.bytes <= std::stoull(step.size)) return llvm::Error::success();
  return MakeError("the files of " + Quoted(folder.target) + " take " +
                   std::to_string(folder.bytes) + " bytes, which is more than `size " +
                   SizeText(std::stoull(step.size)) + "` at " + Printable(step.origin.ToString()));
}

llvm::Error CheckFit(const Catalog& catalog, const Snapshot& snapshot,
                     const std::vector<MountStep>& steps,
                     const std::vector<overlay::Guard>& guards) {
  CORDON_TRY(CheckOverlays(snapshot, steps));
  for (const SavedFolder& folder : snapshot.folders) {
    const MountStep& step = enforcer::Providing(steps, folder.target);
    if (!folder.is_overlay() && (step.target != folder.target || !IsPrivateFolder(step)))
      return MakeError("it has files in " + Quoted(folder.target) +
                       ", where the policy has no `tmpfs`");
    CORDON_TRY(CheckSize(folder, step));
    for (const std::string& point : MountPointsIn(step, steps))
      CORDON_TRY(CheckMountPoint(catalog, folder, point));
  }
  return CheckNewGuards(catalog, snapshot, guards);
}

}  // namespace cordon::snapshot
