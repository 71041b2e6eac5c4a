// Whether what a workload wrote in one of git's own files could make the host's git run a program.
// A setting is safe only if it is on a list, so one that a later git adds is refused.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/monitor/covers/git_query.h"
#include "runtime-enforcer/sandbox/cover_names.h"

namespace cordon::enforcer {

// Each answer is the reason, as in "it sets core.pager", or "" if there is no danger. All paths are
// the host's, because that is how the host's git will read them.
class GitSafety {
 public:
  GitSafety(const CoverNames& names, const std::vector<MountStep>& steps)
      : names_(names), steps_(steps) {}

  // Of a change to the config at `path`. The settings that are not safe must stay as they were.
  std::string OfConfig(const std::string& path, const std::string& before,
                       const std::string& after) const;

  // Of a whole file, or of a hooks folder, as it is now.
  std::string Of(GitFile kind, const std::string& path) const;

  // Whether the workload cannot write `path`, or only under these checks.
  bool IsGuarded(const std::string& path) const;

 private:
  bool IsSafe(const GitSetting& setting, const std::string& git_folder) const;
  bool IsSafeRemote(const std::string& url, const std::string& git_folder) const;

  const CoverNames& names_;
  const std::vector<MountStep>& steps_;
};

// What a repository's config sends git to for programs or for more settings: the folder of
// `core.hooksPath`, and included files. `callers` are the settings beneath it.
std::vector<std::string> PathsNamedByConfig(const std::string& config, const GitSettings& callers);

}  // namespace cordon::enforcer
