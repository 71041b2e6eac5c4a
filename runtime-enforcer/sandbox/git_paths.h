// Where the sandbox has its copies of the files that the user's git settings name.
#pragma once

#include <string_view>

namespace cordon::enforcer {

inline constexpr const char* kGitFolder = "/dev/cordon/git";
// How the paths of the ignore files start. A run may mount longer ones over them.
inline constexpr std::string_view kGitIgnoreFiles = "/dev/cordon/git/ignore";

}  // namespace cordon::enforcer
