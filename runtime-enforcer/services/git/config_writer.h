// Writes the system config of the sandbox's git from the user's system and global ones.
//
// A conditional include stays one, with its paths moved to where the sandbox shows them, so git
// decides it for each repository and branch as it does outside. A file that a setting names, such
// as the global ignore file, is copied.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime-enforcer/services/git/project_folders.h"

namespace cordon::enforcer {

struct SandboxGitConfig {
  std::string text;
  std::map<std::string, std::string> files;  // By the path at which the text expects each.
  bool needs_identity = false;               // The user has told git never to guess one.
  // What applies outside and cannot inside.
  bool signs = false;
  std::string hooks;
};

llvm::Expected<SandboxGitConfig> WriteGitConfig(const ProjectFolders& projects,
                                                const std::string& home, const std::string& folder);

}  // namespace cordon::enforcer
