// Follows the messages of a tree, and says where in the tree each one is. It refuses any that would
// not make a tree, so that what comes after it need not check them again.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/protocols/files/file_protocol.h"

namespace cordon::enforcer::files {

inline constexpr uint64_t kMaxTreeEntries = 10'000'000;

class TreeCheck {
 public:
  // A sandbox must send each folder's names in rising order. No name can then come twice, first as
  // a link and then as a folder, to mislead whoever unpacks an archive of the tree.
  enum class Sender { kHost, kSandbox };

  explicit TreeCheck(Sender sender) : sender_(sender) {}

  // An entry's name must already be known to hold no slash, and not to be `.` or `..`.
  bool Accept(const Entry& entry);
  bool Accept(const Data& data);
  bool Accept(Leave leave);
  bool Accept(const Failure& failure);

  const std::string& path() const { return path_; }  // Of the latest entry, within the tree.
  uint64_t entries() const { return entries_; }      // Failures count too.
  bool is_whole() const { return entries_ > 0 && folders_.empty() && !is_in_file_; }

 private:
  struct Folder {
    std::string path;
    std::string last_name;
  };

  bool AcceptFromSandbox(const Entry& entry);

  Sender sender_;
  std::vector<Folder> folders_;
  std::string path_;
  bool is_in_file_ = false;
  uint64_t entries_ = 0;
  std::set<std::string> linkable_;
  size_t linked_bytes_ = 0;
};

}  // namespace cordon::enforcer::files
