// Whether what a workload wrote in one of git's own files could make the host's git run a program.
// A setting is safe only if it is on a list, so one that a later git adds is refused.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/covers/git_query.h"
#include "runtime-enforcer/sandbox/cover_names.h"

namespace cordon::enforcer {

inline constexpr std::string_view kUnreadableConfig = "git cannot read it";

// Each answer is the reason, as in "it sets core.pager", or "" if there is no danger. All paths are
// the host's, because that is how the host's git will read them.
class GitSafety {
 public:
  // `is_guarded` answers IsGuarded.
  explicit GitSafety(std::function<bool(const std::string&)> is_guarded)
      : is_guarded_(std::move(is_guarded)) {}

  // Of a change to the config at `path`. The settings that are not safe must stay as they were.
  std::string OfConfig(const std::string& path, const std::string& before,
                       const std::string& after) const;

  // Of a whole file, or of a hooks folder, as it is now.
  std::string Of(GitFile kind, const std::string& path) const;

  // Whether the workload cannot write `path`, or only under these checks.
  bool IsGuarded(const std::string& path) const { return !path.empty() && is_guarded_(path); }

 private:
  bool IsSafe(const GitSetting& setting, const std::string& git_folder) const;
  bool IsSafeRemote(const std::string& url, const std::string& git_folder) const;

  std::function<bool(const std::string&)> is_guarded_;
};

// What a repository's config sends git to for programs or for more settings: the folder of
// `core.hooksPath`, and included files. `callers` are the settings beneath it.
std::vector<std::string> PathsNamedByConfig(const std::string& config, const GitSettings& callers);

}  // namespace cordon::enforcer
