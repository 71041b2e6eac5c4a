#include "runtime-enforcer/protocols/files/tree_reader.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>

namespace cordon::enforcer::files {

std::optional<TreeMessage> TreeReader::Next() {
  if (file_) return NextData();
  if (!std::exchange(has_begun_, true)) return Visit(base_, {request_.path, DT_UNKNOWN});
  if (folders_.empty()) return std::nullopt;
  Folder& folder = folders_.back();
  if (folder.next == folder.names.size()) {
    folders_.pop_back();
    return Leave{};
  }
  const Name name = std::move(folder.names[folder.next++]);
  path_ = Beneath(folder.path, name.text);
  if (path_.size() > kMaxPathBytes)
    return Failure{Failure::Step::kTooDeep, ENAMETOOLONG, folder.path};
  if (path_ == request_.leave_out) return Failed(Failure::Step::kDestination, 0);
  if (is_hidden_ && is_hidden_(path_)) return Failed(Failure::Step::kHidden, 0);
  TreeMessage message = Visit(folder.fd.get(), name);
  if (auto* const entry = std::get_if<Entry>(&message)) entry->status.name = name.text;
  return message;
}

TreeMessage TreeReader::Visit(int folder, const Name& name) {
  using Step = Failure::Step;
  const bool is_root = path_.empty();
  const bool follows_link = is_root && request_.follows_link;
  const auto special = [&] {
    return is_root ? Failed(Step::kNotRegular, EINVAL) : Failed(Step::kSpecial, 0);
  };
  // To open a device could have an effect.
  if (name.type != DT_REG && name.type != DT_DIR) {
    std::optional<FileStatus> status = Examine(folder, name.text, follows_link);
    if (!status) return Failed(Step::kRead, errno);
    if (status->type == FileType::kLink) return Entry{std::move(*status)};
    if (status->type == FileType::kOther) return special();
  }
  const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW) |
                    (name.type == DT_DIR ? O_DIRECTORY : 0);
  UniqueFd opened(::openat(folder, name.text.c_str(), flags));
  struct stat found;
  if (!opened || ::fstat(opened.get(), &found) != 0) return Failed(Step::kRead, errno);
  if (S_ISDIR(found.st_mode)) return Enter(std::move(opened), StatusOf(found));
  if (S_ISREG(found.st_mode)) return BeginFile(std::move(opened), found);
  return special();
}

TreeMessage TreeReader::Enter(UniqueFd folder, FileStatus status) {
  if (folders_.size() == kMaxDepth) return Failed(Failure::Step::kTooDeep, ENAMETOOLONG);
  std::optional<std::vector<Name>> names = ReadNames(folder.get());
  if (!names) return Failed(Failure::Step::kList, errno);
  folders_.push_back({std::move(folder), path_, std::move(*names)});
  return Entry{std::move(status)};
}

TreeMessage TreeReader::BeginFile(UniqueFd file, const struct stat& found) {
  Entry entry{StatusOf(found)};
  const std::pair identity{found.st_dev, found.st_ino};
  if (const auto first = linked_.find(identity); first != linked_.end()) {
    entry.status.type = FileType::kHardLink;
    entry.status.link = first->second;
    return entry;
  }
  file_ = std::move(file);
  // A file that grows is copied as it was. Those in /proc have content, but no size.
  unread_ = found.st_size > 0 ? found.st_size : kUnlimited;
  TreeMessage start = NextData();
  auto* const data = std::get_if<Data>(&start);
  if (data == nullptr) return start;
  if (data->is_last) entry.status.size = data->bytes.size();
  entry.data = std::move(*data);
  entry.may_be_linked = found.st_nlink > 1 && !folders_.empty() &&
                        (linked_bytes_ += CostOfLinked(path_)) <= kMaxLinkedBytes;
  if (entry.may_be_linked) linked_[identity] = path_;
  return entry;
}

TreeMessage TreeReader::NextData() {
  const size_t wanted = std::min<uint64_t>(unread_, kDataBytes);
  std::optional<std::string> bytes = ReadUpTo(file_.get(), wanted);
  const int error = errno;
  unread_ -= wanted;
  if (!bytes || bytes->size() < wanted || unread_ == 0) file_.Reset();
  if (!bytes) return Failed(Failure::Step::kRead, error);
  return Data{std::move(*bytes), !file_};
}

}  // namespace cordon::enforcer::files
