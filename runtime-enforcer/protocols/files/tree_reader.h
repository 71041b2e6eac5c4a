// Turns a file or a tree into the messages that copy it. It opens each name from its folder's
// descriptor and follows no link, so a tree that changes meanwhile cannot lead it elsewhere.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime-enforcer/protocols/files/file_protocol.h"
#include "runtime-enforcer/protocols/files/plain_calls.h"

namespace cordon::enforcer::files {

class TreeSource {
 public:
  virtual ~TreeSource() = default;

  // Nothing at the end. What cannot be read gives a Failure, and the rest still follows.
  virtual std::optional<TreeMessage> Next() = 0;
};

class TreeReader final : public TreeSource {
 public:
  using IsHidden = std::function<bool(const std::string& path_in_tree)>;

  // `request.path` starts at `base`, which must outlive the reader.
  TreeReader(int base, SendTree request, IsHidden is_hidden = nullptr)
      : base_(base), request_(std::move(request)), is_hidden_(std::move(is_hidden)) {}

  std::optional<TreeMessage> Next() override;

 private:
  struct Folder {
    UniqueFd fd;
    std::string path;
    std::vector<Name> names;
    size_t next = 0;
  };

  // These work on `path_`, whose last name is `name` in `folder`.
  TreeMessage Visit(int folder, const Name& name);
  TreeMessage Enter(UniqueFd folder, FileStatus status);
  TreeMessage BeginFile(UniqueFd file, const struct stat& found);
  TreeMessage NextData();
  Failure Failed(Failure::Step step, int error) const { return {step, error, path_}; }

  int base_;
  SendTree request_;
  IsHidden is_hidden_;
  bool has_begun_ = false;
  std::vector<Folder> folders_;
  std::string path_;
  UniqueFd file_;
  uint64_t unread_ = 0;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;  // The first name of each such file.
  size_t linked_bytes_ = 0;
};

}  // namespace cordon::enforcer::files
