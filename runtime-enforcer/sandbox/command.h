// Where the workload's command is looked for.
#pragma once

#include <string>
#include <vector>

namespace cordon::enforcer {

// The paths to try, as a shell would. `env` is the workload's.
std::vector<std::string> Candidates(const std::string& program,
                                    const std::vector<std::string>& env);

// For a command that is not on the workload's PATH, a hint that says where the caller's PATH has
// it.
std::string HintAtCallersPath(const std::string& program, const std::vector<std::string>& tried);

}  // namespace cordon::enforcer
