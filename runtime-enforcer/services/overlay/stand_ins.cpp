#include "runtime-enforcer/services/overlay/stand_ins.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "runtime-enforcer/services/overlay/saved_layers.h"
#include "runtime-enforcer/services/overlay/survey.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::overlay {
namespace {

constexpr off_t kMaxStandInBytes = off_t{1} << 30;  // In all. They are copied at each start.

class StandIns {
 public:
  explicit StandIns(ChangeSet& set)
      : set_(set), layer_(ChildOf(set.folder, enforcer::kStandInLayer)) {}

  llvm::Expected<std::vector<std::string>> Make(const std::string& source) {
    CORDON_TRY(MakeDirectories(layer_, S_IRWXU));
    Survey survey = Survey::Of(source);
    for (const std::string& git_folder : survey.git_folders) {
      CORDON_TRY(UpdatePin(git_folder));
      if (const PinnedRepository* const pin = set_.PinOf(git_folder)) CORDON_TRY(ShowPin(*pin));
    }
    std::vector<std::string> left_out;
    std::ranges::stable_sort(survey.foreign, {},
                             [](const HostFile& file) { return file.status.st_size; });
    off_t bytes = 0;
    for (const HostFile& file : survey.foreign) {
      if (S_ISREG(file.status.st_mode)) bytes += file.status.st_size;
      if (S_ISREG(file.status.st_mode) && bytes > kMaxStandInBytes) {
        left_out.push_back(file.path);
      } else if (const int error = ErrnoOf(Copy(file)); error != 0 && error != ENOENT) {
        return SysError("make a copy in the store of", file.path, error);
      }
    }
    // Last, because a folder's mode may forbid adding to it.
    for (const auto& [path, status] : llvm::reverse(folders_)) {
      if (path != source && IsWithin(path, source)) CORDON_TRY(Resemble(layer_ + path, status));
    }
    return left_out;
  }

 private:
  bool EarlierRunsChanged(const std::string& git_folder,
                          std::initializer_list<const char*> names) const {
    for (size_t i = 0; i < set_.overlays.size(); ++i) {
      if (!IsWithin(git_folder, set_.overlays[i].source)) continue;
      for (const char* const name : names) {
        if (HasCopy(set_, i, ChildOf(git_folder, name))) return true;
      }
    }
    return false;
  }

  // A run starts from the host's repository of today, unless it continues work in it.
  llvm::Error UpdatePin(const std::string& git_folder) {
    if (EarlierRunsChanged(git_folder, {"index", "HEAD", "refs", "packed-refs", "config"})) {
      // The workload sees the host's config until it has a copy of its own.
      const auto pin = std::ranges::find(set_.pins, git_folder, &PinnedRepository::git_folder);
      if (pin != set_.pins.end() && !EarlierRunsChanged(git_folder, {"config"})) pin->ReadConfig();
      return llvm::Error::success();
    }
    std::optional<PinnedRepository> now = PinnedRepository::Read(git_folder);
    if (!now) return llvm::Error::success();
    const std::string index = ChildOf(git_folder, "index");
    const std::string saved = set_.PinnedIndex(git_folder);
    CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(index));
    if (status && (!S_ISREG(status->st_mode) || !CallerMay({index, *status}, R_OK)))
      return llvm::Error::success();
    CORDON_TRY(MakeDirectories(ParentOf(saved), S_IRWXU));
    CORDON_TRY(RemoveTree(saved));
    if (status) CORDON_TRY(CopyFile({index, *status}, saved));
    // Work that began before there was a pin has no known first commit.
    const PinnedRepository* const earlier = set_.PinOf(git_folder);
    if (!set_.overlays.empty()) now->first_commit = earlier != nullptr ? earlier->first_commit : "";
    std::erase_if(set_.pins,
                  [&](const PinnedRepository& pin) { return pin.git_folder == git_folder; });
    set_.pins.push_back(std::move(*now));
    return llvm::Error::success();
  }

  llvm::Error ShowPin(const PinnedRepository& pin) {
    CORDON_TRY(PinFile(ChildOf(pin.git_folder, "HEAD"), pin.head.Value() + "\n"));
    CORDON_TRY(PinFile(ChildOf(pin.git_folder, "packed-refs"), PackedRefsText(pin.refs)));
    const std::string index = layer_ + ChildOf(pin.git_folder, "index");
    if (::link(set_.PinnedIndex(pin.git_folder).c_str(), index.c_str()) != 0 && errno != ENOENT &&
        errno != EEXIST) {
      return SysError("create", index);
    }
    if (pin.head.branch.empty() || pin.head.commit.empty()) return llvm::Error::success();
    return PinFile(ChildOf(pin.git_folder, pin.head.branch), pin.head.commit + "\n");
  }

  llvm::Error PinFile(const std::string& path, const std::string& text) {
    CORDON_TRY(MakeFolder(ParentOf(path)));
    return ReplaceFile(layer_ + path, text, 0644);
  }

  llvm::Error MakeFolder(const std::string& path) {
    if (path == "/" || folders_.contains(path)) return llvm::Error::success();
    CORDON_TRY(MakeFolder(ParentOf(path)));
    CORDON_ASSIGN(const std::optional<struct stat> status, StatusOf(path));
    struct stat& kept = folders_[path];
    kept.st_mode = 0755;  // For the folder of a branch that is only in packed-refs.
    if (status && S_ISDIR(status->st_mode)) kept = *status;
    const std::string copy = layer_ + path;
    // An overlay of a folder beneath this one may have made it.
    if (::mkdir(copy.c_str(), S_IRWXU) != 0 && errno != EEXIST) return SysError("create", copy);
    return llvm::Error::success();
  }

  llvm::Error Copy(const HostFile& file) {
    if (S_ISDIR(file.status.st_mode)) return MakeFolder(file.path);
    CORDON_TRY(MakeFolder(ParentOf(file.path)));
    const std::string copy = layer_ + file.path;
    if (S_ISLNK(file.status.st_mode)) {
      CORDON_ASSIGN(const std::optional<std::string> text, enforcer::ReadLink(file.path));
      if (!text || ::symlink(text->c_str(), copy.c_str()) == 0 || errno == EEXIST)
        return llvm::Error::success();
      return SysError("create", copy);
    }
    return CopyFile(file, copy);
  }

  static llvm::Error CopyFile(const HostFile& file, const std::string& copy) {
    const UniqueFd to = OpenStrictly(AT_FDCWD, copy.c_str(), O_WRONLY | O_CREAT | O_EXCL);
    if (!to) return errno == EEXIST ? llvm::Error::success() : SysError("create", copy);
    if (llvm::Error error = CopyContent(file.path, to, copy)) {
      ::unlink(copy.c_str());
      return error;
    }
    return Resemble(copy, file.status);
  }

  static llvm::Error Resemble(const std::string& copy, const struct stat& status) {
    const std::array times = {status.st_atim, status.st_mtim};
    const mode_t kept = S_ISREG(status.st_mode) ? ACCESSPERMS : ALLPERMS;
    if (::utimensat(AT_FDCWD, copy.c_str(), times.data(), 0) != 0 ||
        ::chmod(copy.c_str(), status.st_mode & kept) != 0) {
      return SysError("write", copy);
    }
    return llvm::Error::success();
  }

  ChangeSet& set_;
  std::string layer_;
  std::map<std::string, struct stat> folders_;  // Those that were made.
};

// Git replaces its files by renaming, so the times of their folders count too.
bool HasChangedBeneath(const std::string& layer, const std::string& folder, int64_t since) {
  const auto has_changed = [since](const std::string& path) {
    struct stat status;
    return ::lstat(path.c_str(), &status) == 0 && Nanoseconds(status.st_ctim) >= since;
  };
  llvm::Expected<std::vector<FolderEntry>> entries = ListFolder(layer + folder);
  if (!entries) return ErrnoOf(entries.takeError()) != ENOENT;
  return has_changed(folder) || std::ranges::any_of(*entries, [&](const FolderEntry& entry) {
           const std::string path = ChildOf(folder, entry.name);
           return entry.type == DT_DIR ? HasChangedBeneath(layer, path, since) : has_changed(path);
         });
}

}  // namespace

bool StandInsAreStale(const ChangeSet& set) {
  constexpr int64_t kTickNanoseconds = 10'000'000;  // A file's times come from a coarse clock.
  const std::string layer = ChildOf(set.folder, enforcer::kStandInLayer);
  return std::ranges::any_of(set.overlays, [&](const View& view) {
    return HasChangedBeneath(layer, view.source, set.resumed - kTickNanoseconds);
  });
}

llvm::Expected<std::vector<std::string>> MakeStandIns(ChangeSet& set, const std::string& source) {
  return StandIns(set).Make(source);
}

}  // namespace cordon::overlay
