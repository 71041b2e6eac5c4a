// Judges by their content the files that tell git which programs to run, as the monitor does under
// a `write` mount. That lets a run change harmless settings, and add submodules and worktrees to
// the host's repositories. A config is first merged with the host's, setting by setting.
#pragma once

#include <vector>

#include "runtime-enforcer/commands/changes/reviewed.h"
#include "runtime-enforcer/services/overlay/guards.h"

namespace cordon::overlay {

// Sets `git_threat` on each item that it has judged. Judge refuses git's other such files by name.
void ReviewGitFiles(const ChangeSet& set, const Guards& guards, std::vector<Reviewed>& items);

}  // namespace cordon::overlay
