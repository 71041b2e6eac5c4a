#include "runtime-enforcer/services/snapshot/files/walk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <csignal>
#include <ctime>
#include <vector>

#include <climits>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/sandbox/user_namespaces.h"
#include "runtime-enforcer/services/snapshot/files/content.h"
#include "support/child_process.h"
#include "support/folders.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

int64_t NanosecondsOf(int64_t seconds, int64_t rest) {
  return static_cast<int64_t>(static_cast<uint64_t>(seconds) * 1'000'000'000 + rest);
}

// The kernel gives no read lease on a file that is open for writing, or is mapped so.
bool MayBeWritten(int file) {
  ::fcntl(file, F_SETSIG, SIGURG);  // An open in the next moment would otherwise send SIGIO.
  return ::fcntl(file, F_SETLEASE, F_RDLCK) != 0 || ::fcntl(file, F_SETLEASE, F_UNLCK) != 0;
}

class Walker {
 public:
  Walker(int top, const WalkOptions& options) : top_(top), options_(options) {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
    started_ = NanosecondsOf(now.tv_sec, now.tv_nsec);
  }

  llvm::Expected<Tree> Run() {
    for (folders_ = {"/"}; !folders_.empty();) {
      const std::string folder = std::move(folders_.back());
      folders_.pop_back();
      CORDON_TRY(UnlessVanished(VisitFolder(folder)));
    }
    for (const auto& [inode, paths] : names_) NoteGroup(paths);
    for (const std::string& point : options_.mount_points) DropStubsAbove(point);
    if (options_.known != nullptr) *options_.known = std::move(known_);
    return std::move(tree_);
  }

 private:
  std::string Name(const std::string& path) const {
    return options_.name == "/" ? path : options_.name + path;
  }

  llvm::Error Refuse(const std::string& path, const std::string& reason) const {
    return MakeError("cannot save " + Quoted(Name(path).substr(0, 300)) + ": " + reason);
  }

  llvm::Error UnlessVanished(llvm::Error error) const {
    if (!options_.is_changing) return error;
    return llvm::handleErrors(std::move(error),
                              [](std::unique_ptr<llvm::ErrorInfoBase> cause) -> llvm::Error {
                                const int number = cause->convertToErrorCode().value();
                                if (number == ENOENT || number == ENOTDIR || number == ELOOP)
                                  return llvm::Error::success();
                                return {std::move(cause)};
                              });
  }

  llvm::Error VisitFolder(const std::string& path) {
    const UniqueFd folder = OpenWithin(top_, path, O_RDONLY | O_DIRECTORY);
    if (!folder) return SysError("list", Name(path));
    if (path != "/") CORDON_TRY(ReadAttributes(folder.get(), path, tree_.at(path).entry));
    CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(".", folder.get()));
    for (const FolderEntry& entry : entries) {
      const std::string child = ChildOf(path, entry.name);
      if (!options_.mount_points.contains(child))
        CORDON_TRY(UnlessVanished(Visit(folder.get(), entry.name, child)));
    }
    return llvm::Error::success();
  }

  llvm::Error Visit(int folder, const std::string& name, const std::string& path) {
    using Type = Entry::Type;
    struct statx status;
    if (::statx(folder, name.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) != 0)
      return SysError("look at", Name(path));
    // The workload has moved a folder with a mount in it.
    if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return llvm::Error::success();
    if (path.size() > kMaxPathBytes)
      return Refuse(path, "its path has over " + std::to_string(kMaxPathBytes) + " bytes");
    if (tree_.size() >= kMaxEntries)
      return Refuse("", "it holds over " + std::to_string(kMaxEntries) + " files");
    const mode_t mode = status.stx_mode;
    Entry entry{.mode = mode & (ACCESSPERMS | S_ISVTX | (S_ISDIR(mode) ? S_ISGID : 0)),
                .seconds = status.stx_mtime.tv_sec,
                .nanoseconds = status.stx_mtime.tv_nsec};
    if (S_ISREG(mode)) {
      CORDON_TRY(ReadFileEntry(folder, path, status, entry));
    } else if (S_ISDIR(mode)) {
      entry.type = Type::kFolder;
      folders_.push_back(path);
    } else if (S_ISLNK(mode)) {
      entry.type = Type::kLink;
      std::array<char, PATH_MAX> text;
      const ssize_t size = ::readlinkat(folder, name.c_str(), text.data(), text.size());
      if (size < 0) return SysError("read", Name(path));
      entry.content.assign(text.data(), size);
    } else if (S_ISFIFO(mode) || S_ISSOCK(mode)) {
      entry.type = S_ISFIFO(mode) ? Type::kPipe : Type::kSocket;
    } else if (options_.is_layer && status.stx_rdev_major == 0 && status.stx_rdev_minor == 0) {
      entry = {.type = Type::kRemoved};
    } else {
      return Refuse(path, "it is a device");
    }
    tree_.emplace(path, Item{std::move(entry), {top_, path}});
    return llvm::Error::success();
  }

  llvm::Error ReadFileEntry(int folder, const std::string& path, const struct statx& status,
                            Entry& entry) {
    const KnownFile::Stamp stamp{
        status.stx_ino, NanosecondsOf(status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec),
        options_.is_in_memory ? NanosecondsOf(status.stx_atime.tv_sec, status.stx_atime.tv_nsec)
                              : 0};
    if (const auto other = names_.find(status.stx_ino); other != names_.end()) {
      entry = tree_.at(other->second.front()).entry;
    } else if (auto known = options_.known != nullptr ? options_.known->extract(path)
                                                      : KnownFiles::node_type();
               known && known.mapped().stamp == stamp) {
      entry = known_.insert(std::move(known)).position->second.entry;
    } else {
      const UniqueFd file = OpenWithin(folder, "/" + LeafOf(path), O_RDONLY);
      if (!file) return SysError("read", Name(path));
      entry.size = status.stx_size;
      CORDON_TRY(ReadAttributes(file.get(), path, entry));
      CORDON_TRY(Hash(file.get(), path, entry));
      // A later change can get the same time as one in this tick, or in this second.
      const bool is_recent =
          std::max(stamp.changed, stamp.accessed) >= started_ || status.stx_ctime.tv_nsec == 0;
      if (options_.known != nullptr && !is_recent && !MayBeWritten(file.get()))
        known_[path] = {stamp, entry};
    }
    if (status.stx_nlink > 1) names_[status.stx_ino].push_back(path);
    return llvm::Error::success();
  }

  llvm::Error Hash(int file, const std::string& path, Entry& entry) const {
    ContentDigest digest;
    CORDON_TRY(ReadPieces(file, entry.size, Name(path), [&](uint64_t at, std::string_view bytes) {
      digest.Add(at, bytes);
      return llvm::Error::success();
    }));
    entry.content = digest.Finish(entry.size);
    entry.used = digest.used();
    return llvm::Error::success();
  }

  llvm::Error ReadAttributes(int file, const std::string& path, Entry& entry) {
    const ssize_t size = ::flistxattr(file, buffer_.data(), buffer_.size());
    if (size < 0 && errno != EOPNOTSUPP) return SysError("read the attributes of", Name(path));
    if (size <= 0) return llvm::Error::success();
    const std::string names(buffer_.data(), size - 1);
    for (const llvm::StringRef each : llvm::split(names, '\0')) {
      const std::string name = each.str();
      const bool is_mark = options_.is_layer && name.starts_with("user.overlay.");
      // The host's security module labels each file by itself.
      const bool is_label = name.starts_with("security.") && name != "security.capability";
      if (is_label) continue;
      if (!is_mark && (!IsSavedAttribute(name) || name.starts_with("user.overlay.")))
        return Refuse(path, "it has the extended attribute " + Quoted(name));
      const ssize_t length = ::fgetxattr(file, name.c_str(), buffer_.data(), buffer_.size());
      if (length < 0) return SysError("read the attributes of", Name(path));
      const std::string value(buffer_.data(), length);
      if (name == "user.overlay.opaque") entry.is_opaque = entry.is_folder() && value == "y";
      if (IsSavedAttribute(name)) entry.attributes[name] = value;
    }
    return llvm::Error::success();
  }

  void NoteGroup(std::vector<std::string> paths) {
    if (paths.size() < 2) return;
    std::ranges::sort(paths);
    const std::string group = Sha256Hex(llvm::join(paths, llvm::StringRef("\0", 1)));
    for (const std::string& path : paths) tree_.at(path).entry.group = group;
  }

  void DropStubsAbove(const std::string& point) {
    for (std::string at = ParentOf(point); at != "/"; at = ParentOf(at)) {
      const auto found = tree_.find(at);
      const auto first = tree_.lower_bound(at + "/");
      if (first != tree_.end() && first->first.starts_with(at + "/")) return;
      if (found != tree_.end() && found->second.entry.is_folder()) tree_.erase(found);
    }
  }

  int top_;
  const WalkOptions& options_;
  int64_t started_ = 0;
  std::vector<std::string> folders_;                    // Those still to be listed.
  std::map<uint64_t, std::vector<std::string>> names_;  // Of each inode that has several.
  std::vector<char> buffer_ = std::vector<char>(XATTR_SIZE_MAX);
  KnownFiles known_;
  Tree tree_;
};

}  // namespace

llvm::Expected<Tree> Walk(int folder, const WalkOptions& options) {
  return Walker(folder, options).Run();
}

void OverrideOwnModes() { llvm::consumeError(enforcer::EnterOwnNamespaces()); }

llvm::Error AsOwner(llvm::function_ref<llvm::Error()> body) {
  return RunInChild(
      [&] {
        OverrideOwnModes();
        return body();
      },
      {.keep_signals = true, .death_signal = SIGKILL});
}

}  // namespace cordon::snapshot
