// Has the sandbox's git ignore the hidden files that it does not track. It cannot read them, so
// `git add -A` and `git stash -u` would fail. Each file's path is added to the sandbox's copies of
// the user's global ignore file.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

class GitExcludes {
 public:
  void Note(const MountStep& cover, const std::string& on_host);

  // Adds the files that were noted to the launch's steps.
  void Launch(std::vector<MountStep>& steps);
  // Adds covers that show the longer lists, if more files were noted since.
  void Update(std::vector<MountStep>& covers);

 private:
  std::string Lines() const;

  std::set<std::string> lines_;
  size_t shown_ = 0;
  std::vector<MountStep> originals_;
};

}  // namespace cordon::enforcer
