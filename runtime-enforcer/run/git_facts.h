#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audit/store/run_facts.h"

namespace cordon::enforcer {

// The commit that is checked out where the first of a policy's files lies. Empty if there is none,
// or if git is absent or refuses the repository.
std::optional<audit::GitFacts> FindGitFacts(const std::vector<std::string>& policy_files);

}  // namespace cordon::enforcer
