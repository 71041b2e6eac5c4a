#include "runtime-enforcer/commands/files/tree_check.h"

#include <utility>

namespace cordon::enforcer::files {

bool TreeCheck::Accept(const Entry& entry) {
  const FileStatus& status = entry.status;
  if (is_in_file_ || is_whole() || status.name.empty() != folders_.empty()) return false;
  ++entries_;
  path_ = folders_.empty() ? "" : Beneath(folders_.back().path, status.name);
  if (path_.size() > kMaxPathBytes || status.type == FileType::kOther) return false;
  if (sender_ == Sender::kSandbox && !AcceptFromSandbox(entry)) return false;
  is_in_file_ = !entry.data.is_last;
  if (status.type == FileType::kFolder) folders_.push_back({path_});
  return folders_.size() <= kMaxDepth;
}

bool TreeCheck::AcceptFromSandbox(const Entry& entry) {
  const FileStatus& status = entry.status;
  if (!folders_.empty() && std::exchange(folders_.back().last_name, status.name) >= status.name)
    return false;
  if (status.type == FileType::kHardLink) return linkable_.contains(status.link);
  if (status.type == FileType::kLink) return !status.link.empty();
  if (entry.may_be_linked) {
    linked_bytes_ += CostOfLinked(path_);
    linkable_.insert(path_);
  }
  return linked_bytes_ <= kMaxLinkedBytes;
}

bool TreeCheck::Accept(const Data& data) { return std::exchange(is_in_file_, !data.is_last); }

bool TreeCheck::Accept(Leave /*leave*/) {
  if (is_in_file_ || folders_.empty()) return false;
  folders_.pop_back();
  return true;
}

bool TreeCheck::Accept(const Failure& failure) {
  // Something that is only left out cannot be a file that has begun, or the whole tree.
  if (is_whole() || (failure.is_note() && (is_in_file_ || folders_.empty()))) return false;
  ++entries_;
  is_in_file_ = false;
  return true;
}

}  // namespace cordon::enforcer::files
