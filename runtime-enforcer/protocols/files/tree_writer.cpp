#include "runtime-enforcer/protocols/files/tree_writer.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "runtime-enforcer/protocols/files/plain_calls.h"

namespace cordon::enforcer::files {
namespace {

// Stands for a device, pipe or socket that is in the way.
constexpr int kSpecialInTheWay = ENXIO;

timespec TimeOf(const FileStatus& status) {
  return {status.modified_seconds, status.modified_nanoseconds};
}

}  // namespace

TreeWriter::TreeWriter(UniqueFd parent, std::string name, Side side, Listener listener)
    : root_name_(std::move(name)), side_(side), listener_(std::move(listener)) {
  folders_.push_back({std::move(parent)});
}

void TreeWriter::Add(const Entry& entry) {
  using Step = Failure::Step;
  const FileStatus& status = entry.status;
  name_ = folders_.size() == 1 ? root_name_ : status.name;
  path_ = Beneath(folders_.back().path, status.name);
  modified_ = TimeOf(status);
  const int above = folders_.back().error;
  if (status.type == FileType::kFolder) {
    Folder folder{.path = path_};
    folder.error = above != 0 ? above : MakeFolder(status, folder);
    Report(Step::kMakeFolder, folder.error);
    folders_.push_back(std::move(folder));
  } else if (status.type == FileType::kFile) {
    is_in_file_ = true;
    if (above != 0) return EndFile(above);
    // A draft would double the calls that most files take.
    if (entry.data.is_last && folders_.size() > 1) {
      if (const int error = WriteSmallFile(entry); error != EEXIST) return EndFile(error);
    }
    if (const int error = OpenDraft(entry)) return EndFile(error);
    Add(entry.data);
  } else if (above == 0) {
    Report(Step::kMakeLink,
           status.type == FileType::kLink ? MakeLink(status) : MakeHardLink(status.link));
  }
}

void TreeWriter::Add(const Data& data) {
  if (!draft_) return;
  if (const int error = draft_->Write(data.bytes)) return EndFile(error);
  if (data.is_last) EndFile(draft_->Commit(modified_));
}

void TreeWriter::Add(Leave /*leave*/) {
  const Folder folder = std::move(folders_.back());
  folders_.pop_back();
  if (!folder.status) return;
  path_ = folder.path;
  // It was made with all of its owner's rights, so that it could be filled.
  const mode_t extra = S_IRWXU & ~folder.status->mode;
  struct stat now;
  const int fd = folder.fd.get();
  if (!SetModified(fd, TimeOf(*folder.status)) ||
      (extra != 0 && (::fstat(fd, &now) != 0 ||
                      ::fchmod(fd, now.st_mode & (ACCESSPERMS | S_ISVTX) & ~extra) != 0))) {
    Report(Failure::Step::kMakeFolder, errno);
  }
}

void TreeWriter::Add(const Failure& failure) {
  if (!std::exchange(is_in_file_, false)) return;
  draft_.reset();
  linkable_.erase(path_);
  listener_.stored(failure.error);
}

int TreeWriter::MakeFolder(const FileStatus& status, Folder& folder) {
  const mode_t mode = (status.mode & (ACCESSPERMS | S_ISVTX)) | S_IRWXU;
  const bool is_new = name_ != "." && ::mkdirat(parent(), name_.c_str(), mode) == 0;
  if (!is_new && name_ != "." && errno != EEXIST) return errno;
  const bool is_ours = is_new || made_.contains(path_);
  folder.fd = OpenFolder(parent(), name_, is_ours ? O_RDONLY : O_PATH);
  if (!folder.fd || (is_ours && !is_new && ::fchmod(folder.fd.get(), mode) != 0)) return errno;
  if (is_ours) folder.status = status;
  if (is_new && side_ == Side::kSandbox) made_.insert(path_);
  return 0;
}

int TreeWriter::WriteSmallFile(const Entry& entry) {
  UniqueFd file(::openat(parent(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         entry.status.mode & ACCESSPERMS));
  if (!file) return errno;
  if (entry.may_be_linked) NoteInode(file.get());
  if (WriteWhole(file.get(), entry.data.bytes) && SetModified(file.get(), modified_) &&
      ::close(file.Release()) == 0) {
    return 0;
  }
  const int error = errno;
  ::unlinkat(parent(), name_.c_str(), 0);
  return error;
}

int TreeWriter::OpenDraft(const Entry& entry) {
  using InPlace = FileDraft::InPlace;
  if (const int error = CheckReplaceable()) return error;
  draft_.emplace(parent(), name_, side_ == Side::kHost ? InPlace::kNever : InPlace::kIfNeeded);
  if (const int error = draft_->Open(entry.status.mode & ACCESSPERMS)) return error;
  if (entry.may_be_linked) NoteInode(draft_->fd());
  return 0;
}

int TreeWriter::MakeLink(const FileStatus& status) {
  const auto make = [&](const char* name) {
    return ::symlinkat(status.link.c_str(), parent(), name) == 0;
  };
  if (side_ == Side::kHost) modified_.tv_nsec = kPlantedLinkNanoseconds;
  const auto set_time = [&](const std::string& name) {
    const std::array times = {timespec{0, UTIME_OMIT}, modified_};
    return ::utimensat(parent(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
  };
  if (side_ == Side::kSandbox) {
    if (make(name_.c_str())) return set_time(name_);
    if (errno != EEXIST) return errno;
  }
  const std::optional<std::string> draft = MakeUnderDraftName(make);
  return draft ? TakeName(*draft, set_time(*draft)) : errno;
}

int TreeWriter::MakeHardLink(const std::string& earlier) {
  // A link to any other file would show it under a name that no rule covers.
  const auto known = linkable_.find(earlier);
  if (known == linkable_.end() || folders_.size() < 2) return ENOENT;
  UniqueFd opened;
  int folder = folders_[1].fd.get();
  size_t start = 0;
  for (size_t end = 0; (end = earlier.find('/', start)) != std::string::npos; start = end + 1) {
    opened = OpenFolder(folder, earlier.substr(start, end - start), O_PATH);
    if (!opened) return errno;
    folder = opened.get();
  }
  const std::optional<std::string> draft = MakeUnderDraftName(
      [&](const char* name) { return ::linkat(folder, &earlier[start], parent(), name, 0) == 0; });
  if (!draft) return errno;
  struct stat linked;
  const bool is_same = ::fstatat(parent(), draft->c_str(), &linked, AT_SYMLINK_NOFOLLOW) == 0 &&
                       std::pair(linked.st_dev, linked.st_ino) == known->second;
  const int error = TakeName(*draft, is_same ? 0 : ESTALE);
  // A rename between two names of one file keeps both.
  if (error == 0) ::unlinkat(parent(), draft->c_str(), 0);
  if (error == 0) linkable_[path_] = known->second;
  return error;
}

int TreeWriter::CheckReplaceable() const {
  struct stat old;
  if (::fstatat(parent(), name_.c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0) return 0;
  if (S_ISDIR(old.st_mode)) return EISDIR;
  return S_ISREG(old.st_mode) || S_ISLNK(old.st_mode) ? 0 : kSpecialInTheWay;
}

// Renames `draft` to `name_`. If that fails, or `error` is not 0, it removes the draft.
int TreeWriter::TakeName(const std::string& draft, int error) const {
  if (error == 0) error = CheckReplaceable();
  if (error == 0 && ::renameat(parent(), draft.c_str(), parent(), name_.c_str()) != 0)
    error = errno;
  if (error != 0) ::unlinkat(parent(), draft.c_str(), 0);
  return error;
}

void TreeWriter::NoteInode(int file) {
  if (struct stat made; ::fstat(file, &made) == 0) linkable_[path_] = {made.st_dev, made.st_ino};
}

void TreeWriter::EndFile(int error) {
  is_in_file_ = false;
  draft_.reset();
  if (error != 0) linkable_.erase(path_);
  Report(Failure::Step::kWrite, error);
  listener_.stored(error);
}

void TreeWriter::Report(Failure::Step step, int error) const {
  if (error == 0 || folders_.back().error != 0) return;
  listener_.failed({error == kSpecialInTheWay ? Failure::Step::kNotRegular : step, error, path_});
}

}  // namespace cordon::enforcer::files
