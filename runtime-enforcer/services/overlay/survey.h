// Walks an overlay's source before a run, to find what needs a stand-in.
//
// That takes a look at the owner of every file. So for a large tree the cache remembers each folder
// that held nothing of the kind, and a later run reads that folder only if it has changed. A folder
// does not change when one of its files gets another owner or mode; that file is then missed.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

namespace cordon::overlay {

struct HostFile {
  std::string path;
  struct stat status;
};

struct Survey {
  // What cannot be read is left out.
  static Survey Of(const std::string& source);

  std::vector<std::string> git_folders;
  // Those with another user or group that the caller could change outside.
  std::vector<HostFile> foreign;
};

// Whether the workload would have these rights. A sandbox's root has no power over other users'
// files, so it gets none here.
bool CallerMay(const HostFile& file, int rights);

}  // namespace cordon::overlay
