#include "runtime-enforcer/services/overlay/scan.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <climits>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/folders.h"
#include "support/sha256.h"

namespace cordon::overlay {
namespace {

using Type = FileState::Type;

constexpr size_t kMaxPathBytes = 2048;  // Within an overlay.
// Holes cost a workload nothing, and take seconds a gigabyte to hash.
constexpr int64_t kMaxHoleBytes = int64_t{2} << 30;
constexpr const char* kSpecialFile = "a pipe, socket or device";

llvm::Expected<FileState> Describe(const std::string& path, const struct stat& status) {
  FileState state{.mode = status.st_mode & ALLPERMS};
  if (S_ISDIR(status.st_mode)) {
    state.type = Type::kFolder;
  } else if (S_ISLNK(status.st_mode)) {
    state.type = Type::kLink;
    const UniqueFd link = OpenOwn(path, O_PATH | O_NOFOLLOW);
    std::array<char, PATH_MAX> text;
    const ssize_t size = link ? ::readlinkat(link.get(), "", text.data(), text.size()) : -1;
    if (size < 0) return SysError("read", path);
    state.text.assign(text.data(), size);
    state.digest = Sha256Hex(state.text);
  } else if (S_ISREG(status.st_mode)) {
    state.type = Type::kFile;
    state.size = status.st_size;
    llvm::Expected<UniqueFd> file = OpenContent(path);
    if (!file) {
      // Deleting another user's file takes no right to read it.
      if (::access(path.c_str(), R_OK) == 0 || errno != EACCES) return file.takeError();
      llvm::consumeError(file.takeError());
      return state;
    }
    CORDON_ASSIGN(const Digest digest, Sha256OfFile(file->get(), path));
    state.digest = Hex(digest);
  } else {
    state.type = Type::kOther;
    state.text = kSpecialFile;
  }
  return state;
}

// A file with holes has another kind of digest in a snapshot, so a copy of it always differs.
FileState DescribeSaved(const snapshot::Entry& entry) {
  using Saved = snapshot::Entry::Type;
  if (!entry.exists()) return {};
  if (entry.type == Saved::kFile) return {Type::kFile, entry.mode, entry.size, entry.content};
  if (entry.type == Saved::kLink)
    return {Type::kLink, entry.mode, 0, Sha256Hex(entry.content), entry.content};
  if (entry.is_folder()) return {Type::kFolder, entry.mode};
  return {.type = Type::kOther, .mode = entry.mode, .text = kSpecialFile};
}

// A folder that was removed and made again shows nothing of the host's.
bool IsOpaque(const std::string& folder) {
  const UniqueFd place = OpenOwn(folder, O_PATH | O_DIRECTORY);
  const Widened readable(place, S_IRUSR);
  char value = 0;
  return ::getxattr(PathOf(place.get()).c_str(), "user.overlay.opaque", &value, 1) == 1 &&
         value == 'y';
}

class Scanner {
 public:
  Scanner(const ChangeSet& set, const std::vector<Change>& earlier,
          std::span<const snapshot::Tree> beneath)
      : set_(set), beneath_(beneath) {
    for (const Change& change : earlier) earlier_[{change.overlay, change.path}] = &change;
  }

  llvm::Expected<std::vector<Change>> Run() {
    for (overlay_ = 0; overlay_ < set_.overlays.size(); ++overlay_)
      CORDON_TRY(VisitFolder({set_.overlays[overlay_].source, set_.Upper(overlay_)}));
    std::ranges::stable_sort(changes_, {}, &Change::path);
    return std::move(changes_);
  }

 private:
  struct Place {
    std::string host;
    std::string copy;       // Empty if the upper layer has nothing there.
    bool replaced = false;  // Whether what the host has in this folder is gone unless copied.
    bool raced = false;     // Whether the host moved a folder above into place during the run.
  };

  std::string Within(const Place& place) const {
    return enforcer::Rebase(place.host, set_.overlays[overlay_].source, "/");
  }

  void AddSavedNames(const Place& folder, std::map<std::string, bool>& names) const {
    const snapshot::Tree& tree = beneath_[overlay_];
    const std::string prefix = ChildOf(Within(folder), "");
    for (auto at = tree.lower_bound(prefix); at != tree.end() && at->first.starts_with(prefix);
         ++at) {
      if (at->first.find('/', prefix.size()) == std::string::npos) names[LeafOf(at->first)] = false;
    }
  }

  // Nothing if the snapshot leaves this path to the host.
  std::optional<FileState> SavedState(const Place& place) const {
    if (beneath_.empty() || snapshot::ShowsGround(beneath_[overlay_], Within(place)))
      return std::nullopt;
    const auto found = beneath_[overlay_].find(Within(place));
    return found == beneath_[overlay_].end() ? FileState() : DescribeSaved(found->second.entry);
  }

  llvm::Error VisitFolder(const Place& folder) {
    std::map<std::string, bool> has_copy;
    if (folder.replaced) {
      if (!beneath_.empty()) AddSavedNames(folder, has_copy);
      // If the host has no folder here, nothing was lost; if it is unreadable, applying says so.
      llvm::Expected<std::vector<FolderEntry>> entries = ListOwn(folder.host);
      if (entries) {
        for (const FolderEntry& entry : *entries) has_copy[entry.name] = false;
      }
      llvm::consumeError(entries.takeError());
    }
    if (!folder.copy.empty()) {
      CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListOwn(folder.copy));
      for (const FolderEntry& entry : entries) has_copy[entry.name] = true;
    }
    for (const auto& [name, copied] : has_copy) {
      llvm::Error error =
          Visit({ChildOf(folder.host, name), copied ? ChildOf(folder.copy, name) : "",
                 folder.replaced, folder.raced});
      // A workload that is running may remove or replace what was listed a moment ago.
      if (error && !set_.is_live) return error;
      llvm::consumeError(std::move(error));
    }
    return llvm::Error::success();
  }

  llvm::Error Visit(Place place) {
    Change change{.overlay = overlay_, .path = place.host, .raced = place.raced};
    if (!place.copy.empty()) {
      CORDON_ASSIGN(change.after, DescribeCopy(place.copy));
    }
    CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(place.host));
    if (std::optional<FileState> saved = SavedState(place)) {
      change.before = std::move(*saved);
    } else if (status) {
      CORDON_ASSIGN(change.before, Describe(place.host, *status));
      const int64_t changed = Nanoseconds(status->st_ctim);
      // A new entry moves both times of a folder; a rename or chmod of it moves only one.
      change.raced |= changed > set_.resumed &&
                      (!change.before.is_folder() || changed != Nanoseconds(status->st_mtim));
    }
    const bool has_folder = change.before.is_folder() || change.after.is_folder();
    if (change.before != change.after) changes_.push_back(WithHistory(change));
    if (!has_folder) return llvm::Error::success();
    if (!change.after.is_folder()) place.copy.clear();
    place.replaced = place.replaced || place.copy.empty() || IsOpaque(place.copy);
    place.raced = change.raced;
    return VisitFolder(place);
  }

  Change WithHistory(Change change) const {
    const auto found = earlier_.find({overlay_, change.path});
    if (found == earlier_.end()) return change;
    const Change& first = *found->second;
    // If the workload has undone its change, then the difference is the host's own.
    change.raced = first.raced || first.before == change.after;
    if (first.before != change.after) change.before = first.before;
    return change;
  }

  llvm::Expected<FileState> DescribeCopy(const std::string& path) {
    CORDON_ASSIGN(const std::optional<struct stat> found, StatusOf(path));
    if (!found) return SysError("look at", path, ENOENT);
    const struct stat& status = *found;
    if (S_ISCHR(status.st_mode) && status.st_rdev == 0) return FileState();  // A whiteout.
    if (path.size() > set_.Upper(overlay_).size() + kMaxPathBytes) {
      return FileState{.type = Type::kOther,
                       .text = "at a path of over " + std::to_string(kMaxPathBytes) + " bytes"};
    }
    if (const auto known = linked_.find(status.st_ino); known != linked_.end())
      return known->second;
    if (S_ISREG(status.st_mode)) {
      const int64_t holes = std::max<int64_t>(status.st_size - status.st_blocks * S_BLKSIZE, 0);
      if (holes > kMaxHoleBytes - holes_)
        return FileState{.type = Type::kOther, .text = "a sparse file past 2 GiB of holes in all"};
      holes_ += holes;
    }
    CORDON_ASSIGN(FileState state, Describe(path, status));
    if (!state.is_folder() && status.st_nlink > 1) linked_[status.st_ino] = state;
    return state;
  }

  const ChangeSet& set_;
  std::span<const snapshot::Tree> beneath_;
  std::map<std::pair<size_t, std::string>, const Change*> earlier_;
  size_t overlay_ = 0;
  int64_t holes_ = 0;
  std::map<ino_t, FileState> linked_;
  std::vector<Change> changes_;
};

}  // namespace

llvm::Expected<FileState> StateOf(const std::string& path) {
  CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(path));
  if (!status) return FileState();
  return Describe(path, *status);
}

bool ShowsHost(const ChangeSet& set, size_t overlay, const std::string& path) {
  for (std::string at = path; at != set.overlays[overlay].source && at != "/"; at = ParentOf(at)) {
    const std::string copy = set.CopyOf(overlay, at);
    const std::optional<struct stat> status = ToOptional(StatusOf(copy)).value_or(std::nullopt);
    if (status && (!S_ISDIR(status->st_mode) || IsOpaque(copy))) return false;
  }
  return true;
}

llvm::Expected<std::vector<Change>> Scan(const ChangeSet& set, const std::vector<Change>& earlier,
                                         std::span<const snapshot::Tree> beneath) {
  return Scanner(set, earlier, beneath).Run();
}

}  // namespace cordon::overlay
