// Lets git rewrite a tracked file that has a cover, without changing the host's
// file. `git reset --hard` rewrites even an unchanged file if its inode or owner is not the one in
// the index, and stops if it cannot.
//
// git removes the file and then creates it. The gate reports success for the first call without
// making it. For the second, a scratch file is mounted over the cover, and git writes to that.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/late_mounts.h"

namespace cordon::enforcer {

// All paths are the workload's.
class ShadowedFiles {
 public:
  // git is removing the covered file at `path`. False if the file cannot be shadowed.
  bool Remove(const LateMounts& view, const std::string& path, const Origin& rule);

  bool Has(const std::string& path) const { return shadows_.contains(path); }
  bool IsRemoved(const std::string& path) const;

  // The standard library only keeps the host's files safe, so its rules let the workload see what
  // git wrote. A policy's own rule also decides what the workload sees.
  enum class Lasts { kForTheRun, kUntilNextCall };

  // git is creating a file that it has removed. The call must go on without O_EXCL.
  llvm::Error Create(const LateMounts& view, const std::string& path, Lasts lasts);

  // The workload is making another call.
  llvm::Error OnNextCall(const LateMounts& view);

  // The files that git left removed, or with other content than they had.
  std::vector<MountStep> Changed() const;

 private:
  struct Shadow {
    MountStep scratch;    // The mount to make.
    std::string content;  // What the workload saw before git first removed it.
    bool is_removed = false;
    UniqueFd file;  // The last scratch file.
  };

  std::map<std::string, Shadow> shadows_;
  std::string brief_;  // The path whose scratch file lasts until the next call, if any.
  int mounts_ = 0;
};

// The host's files that a run left behind git's index in that way, and that have not changed since.
std::vector<std::string> StaleFiles();
void NoteStaleFile(const std::string& on_host);

}  // namespace cordon::enforcer
