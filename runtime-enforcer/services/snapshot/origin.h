// The snapshot that a run begins from.
//
// Its layers lie beneath the run's overlays and private folders, so starting copies nothing. There
// are two exceptions, both for private folders. A guest has those in its own memory, and before
// Linux 6.6 a tmpfs cannot take an overlay's writes. There the files are copied in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "runtime-enforcer/services/snapshot/catalog.h"
#include "runtime-enforcer/services/snapshot/files/private_folders.h"

namespace cordon::snapshot {

class Origin {
 public:
  // A run that begins from nothing has an empty `word`. `replaces` is the id of a run, or empty.
  static llvm::Expected<Origin> Open(const Catalog& catalog, const std::string& word,
                                     const std::string& replaces);

  explicit operator bool() const { return !snapshot_.summary.id.empty(); }
  const Snapshot& snapshot() const { return snapshot_; }
  std::optional<enforcer::SavedOverlays> Overlays() const;

  // Gives each step its layers, or refuses the steps.
  llvm::Error LayUnder(std::vector<enforcer::MountStep>& steps,
                       const std::vector<overlay::Guard>& guards);
  // Whether any private folder is still without its files. If so, call one of the next two.
  bool needs_copies() const { return needs_copies_; }
  // Makes an archive, and names it as the only layer of each private folder.
  llvm::Error PackForGuest(std::vector<enforcer::MountStep>& steps);
  llvm::Error CopyInto(const PrivateFolders& folders) const;

  void set_in_guest() { in_guest_ = true; }
  void Release() { snapshot_.locks.clear(); }

 private:
  explicit Origin(Catalog catalog) : catalog_(std::move(catalog)) {}

  llvm::Error WithPrivateFiles(llvm::function_ref<llvm::Error(const Folders&)> use) const;

  Catalog catalog_;
  HeldSnapshot snapshot_;
  bool in_guest_ = false;
  bool needs_copies_ = false;
  overlay::WorkFolder work_;
};

}  // namespace cordon::snapshot
