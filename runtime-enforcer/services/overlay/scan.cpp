#include "runtime-enforcer/services/overlay/scan.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <map>
#include <optional>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using enforcer::ChildOf;
using enforcer::FolderEntry;
using Type = FileState::Type;

constexpr size_t kMaxPathBytes = 2048;  // Within an overlay.
// Holes cost a workload nothing, and take seconds a gigabyte to hash.
constexpr int64_t kMaxHoleBytes = int64_t{2} << 30;

llvm::Expected<std::optional<struct stat>> StatusOf(const std::string& path) {
  const UniqueFd fd = enforcer::OpenStrictly(AT_FDCWD, path.c_str(), O_PATH | O_NOFOLLOW);
  if (struct stat status; fd && ::fstat(fd.get(), &status) == 0) return status;
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
  return SysError("look at", path);
}

llvm::Expected<FileState> Describe(const std::string& path, const struct stat& status) {
  FileState state{.mode = status.st_mode & ALLPERMS};
  if (S_ISDIR(status.st_mode)) {
    state.type = Type::kFolder;
  } else if (S_ISLNK(status.st_mode)) {
    state.type = Type::kLink;
    CORDON_ASSIGN(const std::optional<std::string> text, enforcer::ReadLink(path));
    state.text = text.value_or("");
    state.digest = Sha256Hex(state.text);
  } else if (S_ISREG(status.st_mode)) {
    state.type = Type::kFile;
    state.size = status.st_size;
    // Deleting a file takes no right to read it.
    if (::access(path.c_str(), R_OK) != 0 && errno == EACCES) return state;
    CORDON_ASSIGN(const UniqueFd file, OpenContent(path));
    CORDON_ASSIGN(const Digest digest, Sha256OfFile(file.get(), path));
    state.digest = Hex(digest);
  } else {
    state.type = Type::kOther;
    state.text = "a pipe, socket or device";
  }
  return state;
}

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

// A folder that was removed and made again shows nothing of the host's.
bool IsOpaque(const std::string& folder) {
  char value = 0;
  return ::lgetxattr(folder.c_str(), "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

class Scanner {
 public:
  explicit Scanner(const ChangeSet& set) : set_(set) {}

  llvm::Expected<std::vector<Change>> Run() {
    for (overlay_ = 0; overlay_ < set_.overlays.size(); ++overlay_) {
      const std::string upper = set_.Upper(overlay_);
      if (::chmod(upper.c_str(), S_IRWXU) != 0) return SysError("open", upper);
      CORDON_TRY(VisitFolder({set_.overlays[overlay_].source, upper}));
    }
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

  llvm::Error VisitFolder(const Place& folder) {
    std::map<std::string, bool> has_copy;
    if (folder.replaced) {
      // If the host has no folder here, nothing was lost; if it is unreadable, applying says so.
      llvm::Expected<std::vector<FolderEntry>> entries = enforcer::ListFolder(folder.host);
      if (entries) {
        for (const FolderEntry& entry : *entries) has_copy[entry.name] = false;
      }
      llvm::consumeError(entries.takeError());
    }
    if (!folder.copy.empty()) {
      CORDON_ASSIGN(const std::vector<FolderEntry> entries, enforcer::ListFolder(folder.copy));
      for (const FolderEntry& entry : entries) has_copy[entry.name] = true;
    }
    for (const auto& [name, copied] : has_copy) {
      CORDON_TRY(Visit({ChildOf(folder.host, name), copied ? ChildOf(folder.copy, name) : "",
                        folder.replaced, folder.raced}));
    }
    return llvm::Error::success();
  }

  llvm::Error Visit(Place place) {
    Change change{.overlay = overlay_, .path = place.host, .raced = place.raced};
    if (!place.copy.empty()) {
      CORDON_ASSIGN(change.after, DescribeCopy(place.copy));
    }
    CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(place.host));
    if (status) {
      CORDON_ASSIGN(change.before, Describe(place.host, *status));
      const int64_t changed = Nanoseconds(status->st_ctim);
      // A new entry moves both times of a folder; a rename or chmod of it moves only one.
      change.raced |= changed > set_.started &&
                      (!change.before.is_folder() || changed != Nanoseconds(status->st_mtim));
    }
    if (change.before != change.after) changes_.push_back(change);
    if (!change.before.is_folder() && !change.after.is_folder()) return llvm::Error::success();
    if (!change.after.is_folder()) place.copy.clear();
    place.replaced = place.replaced || place.copy.empty() || IsOpaque(place.copy);
    place.raced = change.raced;
    return VisitFolder(place);
  }

  llvm::Expected<FileState> DescribeCopy(const std::string& path) {
    struct stat status;
    if (::lstat(path.c_str(), &status) != 0) return SysError("look at", path);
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
    const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((status.st_mode & needed) != needed && ::chmod(path.c_str(), status.st_mode | needed) != 0)
      return SysError("open", path);
    CORDON_ASSIGN(FileState state, Describe(path, status));
    if (!state.is_folder() && status.st_nlink > 1) linked_[status.st_ino] = state;
    return state;
  }

  const ChangeSet& set_;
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

llvm::Expected<UniqueFd> OpenContent(const std::string& path) {
  UniqueFd file = enforcer::OpenStrictly(AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status;
  if (!file || ::fstat(file.get(), &status) != 0) return SysError("read", path);
  if (!S_ISREG(status.st_mode)) return MakeError(Quoted(path) + " is no longer a regular file");
  return file;
}

llvm::Expected<std::vector<Change>> Scan(const ChangeSet& set) { return Scanner(set).Run(); }

}  // namespace cordon::overlay
