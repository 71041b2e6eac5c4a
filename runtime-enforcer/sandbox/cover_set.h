// The covers of one sandbox. A cover follows the host's object through every mount of it, and the
// folders on the way to it are pinned, so that it cannot be moved aside.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

class CoverSet {
 public:
  using Kind = MountStep::Kind;

  CoverSet(const std::vector<MountStep>& steps, const MountTable& table)
      : steps_(steps), table_(table) {}

  // Covers one path inside the sandbox. The stronger of two covers stays.
  void Put(const std::string& inside, Kind kind, bool is_folder, const Origin& origin = {});
  // Covers the object at a real host path, wherever the sandbox sees it.
  void Follow(const std::string& real, Kind kind, const Origin& origin = {});
  // The same, and covers each mount that shows only a part of the object.
  void FollowWhole(const std::string& real, Kind kind, const Origin& origin);

  // Whether a cover at least this strong is on a folder above `inside`; or there or on it itself.
  bool IsBeneath(const std::string& inside, Kind kind) const;
  bool Holds(const std::string& inside, Kind kind) const;

  // The pins first, and otherwise outermost first.
  llvm::Expected<std::vector<MountStep>> Steps() const;

 private:
  bool IsAt(const std::string& inside, Kind kind) const;

  const std::vector<MountStep>& steps_;
  const MountTable& table_;
  std::map<std::string, MountStep> covers_;
};

}  // namespace cordon::enforcer
