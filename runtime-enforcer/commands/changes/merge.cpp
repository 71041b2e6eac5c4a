#include "runtime-enforcer/commands/changes/merge.h"

#include <map>

#include "runtime-enforcer/commands/changes/quarantine.h"
#include "runtime-enforcer/services/overlay/bases.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::overlay {
namespace {

bool IsSmallFile(const FileState& state) {
  return state.type == FileState::Type::kFile && state.size <= kMaxTextBytes &&
         !state.digest.empty();
}

// The innermost repository whose working tree holds `path`, or null.
const PinnedRepository* PinAbove(const ChangeSet& set, std::string path) {
  while (path != "/") {
    path = ParentOf(path);
    if (const PinnedRepository* const pin = set.PinOf(ChildOf(path, ".git"))) return pin;
  }
  return nullptr;
}

llvm::Error Merge(const ChangeSet& set, std::string_view base, Reviewed& item) {
  const Change& change = *item.change;
  // After a race, `before` does not tell which of the two changed the mode.
  if (change.raced && item.wanted.exists() && item.now.mode != item.wanted.mode)
    return llvm::Error::success();
  if (Sha256Hex(base) == item.now.digest && item.now.mode == change.before.mode) {
    item.conflict.clear();  // The host only touched it.
    return llvm::Error::success();
  }
  if (!item.wanted.exists()) return llvm::Error::success();
  CORDON_ASSIGN(const std::string hosts, ReadContent(item.path(), kMaxTextBytes));
  CORDON_ASSIGN(const std::string runs, ReadContent(set.CopyOf(change), kMaxTextBytes));
  if (Sha256Hex(hosts) != item.now.digest || Sha256Hex(runs) != change.after.digest)
    return llvm::Error::success();
  CORDON_ASSIGN(const UniqueFd ours, MemoryFile(hosts));
  CORDON_ASSIGN(const UniqueFd ancestor, MemoryFile(base));
  CORDON_ASSIGN(const UniqueFd theirs, MemoryFile(runs));
  CORDON_ASSIGN(Captured merged,
                Git::For("/dev/null")
                    .Try({"merge-file", "--stdout", PathOf(3), PathOf(4), PathOf(5)}, "",
                         {{3, ours.get()}, {4, ancestor.get()}, {5, theirs.get()}}));
  if (!merged.ok()) return llvm::Error::success();
  item.conflict.clear();
  if (change.after.mode == change.before.mode) item.wanted.mode = item.now.mode;
  item.wanted.size = merged.out.size();
  item.wanted.digest = Sha256Hex(merged.out);
  item.merged = std::move(merged.out);
  item.done = item.now == item.wanted;
  return llvm::Error::success();
}

llvm::Error MergeFromCommit(const ChangeSet& set, const PinnedRepository& pin,
                            const std::vector<Reviewed*>& items) {
  CORDON_ASSIGN(const Quarantine objects,
                Quarantine::Make(set, pin.git_folder, pin.first_commit.size()));
  const size_t top = ChildOf(ParentOf(pin.git_folder), "").size();
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Reviewed* const item : items)
    names.push_back(pin.first_commit + ":" + item->path().substr(top));
  return objects.ForEachBlob(names, kMaxTextBytes, [&](size_t index, std::string_view base) {
    if (llvm::Error error = Merge(set, base, *items[index]))
      items[index]->conflict += ", and " + llvm::toString(std::move(error));
  });
}

}  // namespace

llvm::Error MergeEdits(const ChangeSet& set, std::vector<Reviewed>& items) {
  std::optional<std::map<std::string, std::string>> bases;
  std::map<const PinnedRepository*, std::vector<Reviewed*>> raced;
  for (Reviewed& item : items) {
    if (item.conflict.empty() || !item.IsWaiting() || !HasGit() || !IsSmallFile(item.now) ||
        (item.wanted.exists() && !IsSmallFile(item.wanted))) {
      continue;
    }
    if (item.change->raced) {
      const PinnedRepository* const pin = PinAbove(set, item.path());
      if (pin != nullptr && IsObjectId(pin->first_commit)) raced[pin].push_back(&item);
      continue;
    }
    if (!bases) bases = ReadBases(set);
    if (const auto base = bases->find(item.change->before.digest); base != bases->end())
      CORDON_TRY(Merge(set, base->second, item));
  }
  // A failure here, as on a full disk, leaves conflicts, and the other changes can go on.
  for (const auto& [pin, files] : raced) {
    const std::string failure = llvm::toString(MergeFromCommit(set, *pin, files));
    for (Reviewed* const item : files) {
      if (!failure.empty() && !item->conflict.empty()) item->conflict += ", and " + failure;
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::overlay
