#include "runtime-enforcer/services/snapshot/catalog.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdio>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/snapshot/snapshot_json.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

constexpr size_t kMaxNameBytes = 64;
constexpr size_t kIdDigits = 16;
constexpr size_t kMaxSnapshotBytes = 16 << 20;

bool IsId(const std::string& word) { return word.size() == kIdDigits && audit::IsHex(word); }

bool IsName(const std::string& word) {
  const auto fits = [](char c) { return llvm::isAlnum(c) || c == '.' || c == '_' || c == '-'; };
  return !word.empty() && word.size() <= kMaxNameBytes && llvm::isAlnum(word[0]) &&
         std::ranges::all_of(word, fits) && word != "last" && !IsId(word);
}

llvm::Error Move(const std::string& from, const std::string& to) {
  return ::rename(from.c_str(), to.c_str()) == 0 ? llvm::Error::success() : SysError("move", from);
}

}  // namespace

const SavedFolder* Snapshot::Find(const std::string& target) const {
  const auto found = std::ranges::find(folders, target, &SavedFolder::target);
  return found == folders.end() ? nullptr : &*found;
}

bool Snapshot::has_overlays() const {
  return std::ranges::any_of(folders, &SavedFolder::is_overlay);
}

std::string Catalog::PathOf(const std::string& name) const {
  return ChildOf(SnapshotsFolder(store_), name);
}

std::string Catalog::OverlaysOf(const std::string& id) const { return PathOf(id) + "/overlays"; }

bool Catalog::Has(const std::string& id) const { return IsId(id) && audit::Exists(PathOf(id)); }

// It keeps a layer from being freed between the reading of a snapshot and the locking of the layer.
// A store with no snapshots has nothing to lock.
llvm::Expected<UniqueFd> Catalog::Lock(int operation) const {
  if (!audit::Exists(SnapshotsFolder(store_))) return UniqueFd();
  return audit::OpenLocked(SnapshotsFolder(store_), O_RDONLY | O_DIRECTORY, operation);
}

llvm::Expected<std::vector<std::string>> Catalog::Ids() const {
  std::vector<std::string> ids;
  if (!audit::Exists(SnapshotsFolder(store_))) return ids;
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(SnapshotsFolder(store_)));
  for (const FolderEntry& entry : entries) {
    if (IsId(entry.name)) ids.push_back(entry.name);
  }
  return ids;
}

// Empty if no snapshot has that name.
std::string Catalog::IdNamed(const std::string& name) const {
  if (!IsName(name)) return "";
  const auto text = ToOptional(enforcer::ReadLink(PathOf("names/" + name))).value_or(std::nullopt);
  return text && Has(LeafOf(*text)) ? LeafOf(*text) : "";
}

llvm::Error Catalog::CheckNewName(const std::string& name) const {
  if (name.empty()) return llvm::Error::success();
  if (!IsName(name)) {
    return MakeError(Quoted(name.substr(0, 2 * kMaxNameBytes)) +
                     " cannot name a snapshot: a name has up to 64 letters, digits, '.', '_' and "
                     "'-', starts with a letter or digit, and is neither `last` nor an id");
  }
  if (IdNamed(name).empty()) return llvm::Error::success();
  return MakeError("a snapshot is already called " + Quoted(name) +
                   "; choose another name, or run: cordon snapshot remove " + name);
}

llvm::Expected<std::string> Catalog::Resolve(const std::string& word) const {
  if (Has(word)) return word;
  if (std::string id = IdNamed(word); !id.empty()) return id;
  if (word == "last") {
    CORDON_ASSIGN(const std::vector<Summary> all, List());
    if (all.empty()) return MakeError("the store at " + Quoted(store_) + " has no snapshots");
    return all.back().id;
  }
  CORDON_ASSIGN(std::vector<std::string> ids, Ids());
  // A short word is more likely a name that has gone than the start of an id.
  std::erase_if(ids, [&](const auto& id) { return word.size() < 4 || !id.starts_with(word); });
  if (ids.size() == 1) return ids.front();
  return MakeError((ids.empty() ? "no snapshot has the name or id " : "several ids start with ") +
                   Quoted(word) + "; `cordon snapshot list` shows them all");
}

llvm::Expected<Snapshot> Catalog::Read(const std::string& id) const {
  const std::string file = PathOf(id) + "/snapshot.json";
  CORDON_ASSIGN(const std::string text, audit::ReadRegularFile(file, kMaxSnapshotBytes));
  std::optional<Snapshot> snapshot = ParseSnapshot(text);
  if (snapshot && snapshot->summary.id == id) return std::move(*snapshot);
  return MakeError(Quoted(file) + " is damaged, or from a later version of Cordon; " +
                   "`cordon snapshot remove " + id + "` removes it");
}

llvm::Expected<HeldSnapshot> Catalog::Hold(const Snapshot& snapshot) const {
  HeldSnapshot held{snapshot};
  for (const SavedFolder& folder : snapshot.folders) {
    for (const std::string& id : folder.layers) {
      CORDON_ASSIGN(held.locks.emplace_back(), audit::OpenLocked(ChildOf(LayersFolder(store_), id),
                                                                 O_RDONLY | O_DIRECTORY, LOCK_SH));
    }
  }
  return held;
}

llvm::Expected<HeldSnapshot> Catalog::Open(const std::string& word) const {
  CORDON_ASSIGN(const UniqueFd lock, Lock(LOCK_SH));
  CORDON_ASSIGN(const std::string id, Resolve(word));
  CORDON_ASSIGN(const Snapshot snapshot, Read(id));
  return Hold(snapshot);
}

llvm::Expected<std::vector<Summary>> Catalog::List() const {
  CORDON_ASSIGN(const std::vector<std::string> ids, Ids());
  std::vector<Summary> all;
  for (const std::string& id : ids) {
    llvm::Expected<Snapshot> snapshot = Read(id);
    if (snapshot) {
      all.push_back(std::move(snapshot->summary));
    } else if (Has(id)) {
      return snapshot.takeError();
    }
    llvm::consumeError(snapshot.takeError());
  }
  std::ranges::stable_sort(all, {}, &Summary::time);
  return all;
}

llvm::Expected<HeldSnapshot> Catalog::Publish(const Snapshot& snapshot, const std::string& work,
                                              llvm::function_ref<llvm::Error()> announce) const {
  const Summary& summary = snapshot.summary;
  CORDON_TRY(MakeDirectories(LayersFolder(store_), audit::kFolderMode));
  CORDON_TRY(MakeDirectories(PathOf("names"), audit::kFolderMode));
  CORDON_TRY(MakeDirectories(work + "/snapshot", audit::kFolderMode));
  CORDON_TRY(
      ReplaceFile(work + "/snapshot/snapshot.json", FormatSnapshot(snapshot), audit::kFileMode));
  CORDON_ASSIGN(const UniqueFd lock, Lock(LOCK_EX));
  CORDON_TRY(CheckNewName(summary.name));
  for (const SavedFolder& folder : snapshot.folders) {
    if (folder.layers.empty() || !audit::Exists(ChildOf(work, folder.layers.back()))) continue;
    const std::string& id = folder.layers.back();
    CORDON_TRY(Move(ChildOf(work, id), ChildOf(LayersFolder(store_), id)));
  }
  CORDON_ASSIGN(HeldSnapshot held, Hold(snapshot));
  if (!summary.name.empty()) {
    const std::string link = PathOf("names/" + summary.name);
    ::unlink(link.c_str());  // It leads nowhere.
    if (::symlink(("../" + summary.id).c_str(), link.c_str()) != 0) return SysError("create", link);
  }
  CORDON_TRY(announce());
  CORDON_TRY(Move(work + "/snapshot", PathOf(summary.id)));
  return held;
}

// It moves the folder among the layers, where the next Free removes it.
llvm::Error Catalog::Remove(const std::string& word) const {
  CORDON_ASSIGN(UniqueFd lock, Lock(LOCK_EX));
  CORDON_ASSIGN(const std::string id, Resolve(word));
  const std::optional<Snapshot> snapshot = ToOptional(Read(id));
  const bool has_name = snapshot && IdNamed(snapshot->summary.name) == id;
  CORDON_TRY(Move(PathOf(id), ChildOf(LayersFolder(store_), id + ".removed")));
  if (has_name) ::unlink(PathOf("names/" + snapshot->summary.name).c_str());
  return llvm::Error::success();
}

llvm::Expected<std::vector<std::string>> Catalog::ListedLayers() const {
  std::vector<std::string> layers;
  CORDON_ASSIGN(const std::vector<std::string> ids, Ids());
  for (const std::string& id : ids) {
    CORDON_ASSIGN(const Snapshot snapshot, Read(id));
    for (const SavedFolder& folder : snapshot.folders) llvm::append_range(layers, folder.layers);
  }
  CORDON_ASSIGN(const std::vector<std::string> runs, overlay::KeptRuns(store_));
  for (const std::string& run : runs) {
    // Changes whose list is unreadable can only be discarded.
    overlay::ChangeSet set{.folder = ChildOf(overlay::ChangesFolder(store_), run)};
    llvm::consumeError(overlay::ReadStart(set));
    for (const LayerIds& saved : set.saved) llvm::append_range(layers, saved);
  }
  std::ranges::sort(layers);
  return layers;
}

llvm::Error Catalog::Free() const {
  if (!audit::Exists(LayersFolder(store_))) return llvm::Error::success();
  CORDON_ASSIGN(UniqueFd lock, Lock(LOCK_EX));
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(LayersFolder(store_)));
  const auto try_lock = [&](const std::string& name) {
    return ToOptional(audit::OpenLocked(ChildOf(LayersFolder(store_), name), O_RDONLY | O_DIRECTORY,
                                        LOCK_EX | LOCK_NB));
  };
  // A run lists a layer with its changes before it unlocks it, so the locks are tried first.
  std::vector<std::string> unlocked;
  for (const FolderEntry& entry : entries) {
    if (try_lock(entry.name)) unlocked.push_back(entry.name);
  }
  if (unlocked.empty()) return llvm::Error::success();
  CORDON_ASSIGN(const std::vector<std::string> listed, ListedLayers());
  lock.Reset();  // Nothing can come to need a layer that nothing needs now.
  for (const std::string& name : unlocked) {
    if (std::ranges::binary_search(listed, name)) continue;
    if (const auto mine = try_lock(name))
      CORDON_TRY(RemoveTree(ChildOf(LayersFolder(store_), name)));
  }
  return llvm::Error::success();
}

}  // namespace cordon::snapshot
