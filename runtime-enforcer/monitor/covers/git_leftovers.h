// Finds what would make the host's git run a program from a place that no pattern names: a
// repository under any name or in a spared folder, and a rebase that is left half done. The gate
// notes where the workload writes such files, and they are judged when it has gone.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/covers/git_safety.h"

namespace cordon::enforcer {

// All paths are the host's.
class GitLeftovers {
 public:
  // The workload is about to write `path`, which has no cover.
  void NoteWrite(const std::string& path, bool exists);
  // It is about to give the folder `from` another name.
  void NoteMove(const std::string& from, const std::string& to);

  struct Danger {
    std::string path;  // git runs nothing once this is out of the way.
    std::string why;
  };
  std::vector<Danger> Find(const GitSafety& safety) const;

 private:
  std::set<std::string> repositories_;
  std::set<std::string> pointers_;
  std::set<std::string> plans_;  // The folders of rebases and cherry-picks.
};

}  // namespace cordon::enforcer
