// The covers of one sandbox. A cover follows the host's object through every mount of it, and the
// folders on the way to it are pinned, so that it cannot be moved aside.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

// A host path whose cover would be lost if the host replaced it, or that had nothing to cover.
struct CoveredPath {
  std::string on_host;
  std::string inside;
  Origin origin;
  bool absent = false;
};

class CoverSet {
 public:
  using Kind = MountStep::Kind;

  CoverSet(const std::vector<MountStep>& steps, const MountTable& table)
      : steps_(steps), table_(table) {}

  // Covers one path inside the sandbox. The stronger of two covers stays.
  void Put(const std::string& inside, Kind kind, bool is_folder, const Origin& origin = {});
  // Covers the object at a real host path, wherever the sandbox sees it. Returns one place where
  // the host could take the cover away.
  std::optional<std::string> Follow(const std::string& real, Kind kind, const Origin& origin = {});
  // The same, and the monitor will notice if the host replaces the object.
  void FollowAndWatch(const std::string& real, Kind kind, const Origin& origin = {});
  // The same, and covers each mount that shows only a part of the object.
  void FollowWhole(const std::string& real, Kind kind, const Origin& origin);

  void Watch(const CoveredPath& path) { watched_.try_emplace(path.on_host, path); }
  std::vector<CoveredPath> Watched() const;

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
  std::map<std::string, CoveredPath> watched_;
};

}  // namespace cordon::enforcer
