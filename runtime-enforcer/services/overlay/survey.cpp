#include "runtime-enforcer/services/overlay/survey.h"

#include <dirent.h>

#include <ctime>
#include <map>

#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/services/overlay/git_refs.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/packing.h"

namespace cordon::overlay {
namespace {

constexpr size_t kMaxSurveyedPathBytes = 2048;
constexpr off_t kMaxSurveyBytes = off_t{16} << 20;  // About 400,000 folders.
constexpr size_t kMinCachedFiles = 5000;  // Fewer are quick to look at, and then none is missed.

// A folder that holds no repository's files and nothing foreign.
struct PlainFolder {
  int64_t changed = 0;
  std::vector<std::string> folders;
};

class Surveyor {
 public:
  Survey Run(const std::string& source) {
    const enforcer::CacheEntry entry("survey", Pack(source, user_, group_), kMaxSurveyBytes);
    if (!Unpack(entry.Read().value_or(""), known_)) known_.clear();
    const bool was_cached = !known_.empty();
    if (const auto status = ToOptional(StatusOf(source)).value_or(std::nullopt))
      Visit({source, *status}, AT_FDCWD, source);
    if (was_cached ? has_news_ : files_read_ >= kMinCachedFiles) entry.Write(Pack(plain_));
    return std::move(survey_);
  }

 private:
  bool NeedsStandIn(const HostFile& file, const HostFile& parent) const {
    const mode_t mode = file.status.st_mode;
    if (IsOwn(file.status) || (!S_ISLNK(mode) && !S_ISREG(mode) && !S_ISDIR(mode))) return false;
    if (!S_ISLNK(mode) && !CallerMay(file, S_ISDIR(mode) ? R_OK | X_OK : R_OK)) return false;
    if (file.status.st_uid == user_ || (!S_ISLNK(mode) && CallerMay(file, W_OK))) return true;
    // Whoever may write in a folder may replace its files, as editors do.
    return parent.status.st_uid == user_ ||
           ((parent.status.st_mode & S_ISVTX) == 0 && CallerMay(parent, W_OK));
  }

  bool IsOwn(const struct stat& status) const {
    return status.st_uid == user_ && status.st_gid == group_;
  }

  // Notes the files in `folder` that need a stand-in, and returns its folders.
  std::vector<std::string> Read(const HostFile& folder, const UniqueFd& opened) {
    const auto entries = ToOptional(ListFolder(".", opened.get()));
    if (!entries) return {};
    files_read_ += entries->size();
    PlainFolder found{Nanoseconds(folder.status.st_ctim)};
    // A later change may get the same time as a recent one.
    bool is_plain = folder.status.st_ctim.tv_sec + 1 < started_;
    for (const FolderEntry& entry : *entries) {
      if (entry.type == DT_DIR) found.folders.push_back(entry.name);
      if (entry.name == "HEAD" && IsGitFolder(folder.path)) {
        survey_.git_folders.push_back(folder.path);
        is_plain = false;
      }
      struct stat status;
      if (entry.type == DT_DIR || !Look(opened, entry.name, status) || IsOwn(status)) continue;
      if (HostFile file{ChildOf(folder.path, entry.name), status}; NeedsStandIn(file, folder)) {
        survey_.foreign.push_back(std::move(file));
        is_plain = false;
      }
    }
    if (is_plain) plain_.emplace(folder.status.st_ino, found);
    has_news_ = has_news_ || is_plain;
    return std::move(found.folders);
  }

  // `name` leads from `base` to the folder.
  void Visit(const HostFile& folder, int base, const std::string& name) {
    if (folder.path.size() > kMaxSurveyedPathBytes) return;
    if (folder.status.st_uid != user_ && !CallerMay(folder, R_OK | X_OK)) return;
    auto known = known_.extract(folder.status.st_ino);
    const PlainFolder* plain = nullptr;
    if (known && known.mapped().changed == Nanoseconds(folder.status.st_ctim)) {
      plain = &plain_.insert(std::move(known)).position->second;
      if (plain->folders.empty()) return;
    }
    const UniqueFd opened = OpenStrictly(base, name.c_str(), O_PATH | O_DIRECTORY);
    if (!opened) return;
    for (const std::string& child : plain != nullptr ? plain->folders : Read(folder, opened)) {
      HostFile below{ChildOf(folder.path, child)};
      if (!Look(opened, child, below.status)) continue;
      if (NeedsStandIn(below, folder)) survey_.foreign.push_back(below);
      Visit(below, opened.get(), child);
    }
  }

  static bool Look(const UniqueFd& folder, const std::string& name, struct stat& status) {
    return ::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  }

  const uid_t user_ = ::geteuid();
  const gid_t group_ = ::getegid();
  const time_t started_ = std::time(nullptr);
  std::map<uint64_t, PlainFolder> known_;  // From the cache, by inode.
  std::map<uint64_t, PlainFolder> plain_;  // For the cache.
  bool has_news_ = false;
  size_t files_read_ = 0;
  Survey survey_;
};

}  // namespace

Survey Survey::Of(const std::string& source) { return Surveyor().Run(source); }

bool CallerMay(const HostFile& file, int rights) {
  if (::geteuid() != 0) return ::faccessat(AT_FDCWD, file.path.c_str(), rights, AT_EACCESS) == 0;
  const struct stat& status = file.status;
  int shift = status.st_gid == ::getegid() || ::group_member(status.st_gid) != 0 ? 3 : 0;
  if (status.st_uid == 0) shift = 6;
  return (static_cast<int>(status.st_mode >> shift) & rights) == rights;
}

}  // namespace cordon::overlay
